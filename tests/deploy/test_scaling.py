"""KEDA's queries, evaluated by Prometheus' own engine."""

import pytest
import yaml

from tests.deploy.tools import OVERLAYS, of_kind, rendered, run

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]


def executor(pod, pool, running):
    labels = f'{{namespace="duetime", pod="{pod}", pool="{pool}"}}'
    return {f"duetime_jobs_running{labels}": running, f"duetime_executor_slots{labels}": 100}


def gauge(name, value, labels='queue="default"'):
    """Each API process exports it, and that must not double it."""
    return {
        f'duetime_{name}{{namespace="duetime", pod="{pod}", {labels}}}': value for pod in ("api-1", "api-2")
    }


def lag(**by_urgency):
    lanes = {f'queue="default", urgency="{urgency}"': value for urgency, value in by_urgency.items()}
    return {k: v for lane, value in lanes.items() for k, v in gauge("kafka_lag_records", value, lane).items()}


IDLE = executor("a", "urgent", 0) | executor("b", "rest", 0)
WORK = gauge("jobs_due", 700) | gauge("jobs_upcoming", 9000)
CASES = {
    "idle, or on Postgres alone": (IDLE, {}),
    "busy, with nothing waiting": (
        executor("a", "urgent", 25) | executor("b", "rest", 100) | executor("c", "rest", 50),
        {"urgent busy": 0.25, "rest busy": 1.5},
    ),
    "hints wait": (IDLE | lag(high=5, normal=300, low=40), {"urgent lag": 5, "rest lag": 340}),
    "jobs are due and coming": (
        IDLE | WORK | gauge("queue_paused", 0),
        {"rest due": 700, "rest upcoming": 9000},
    ),
    "on a paused queue": (IDLE | WORK | gauge("queue_paused", 1), {}),
    "on another queue": (IDLE | gauge("jobs_due", 700, 'queue="other"'), {}),
    "nothing is scraped": ({}, {"urgent busy": None, "rest busy": None}),
}
"""The series, and the triggers that should then give something other than 0."""


@pytest.mark.parametrize("case", CASES)
def test_each_trigger_measures_its_own_pools_work(case, tmp_path):
    series, expected = CASES[case]
    queries = {
        f"{scaled['metadata']['name'].rpartition('-')[2]} {trigger['name']}": trigger["metadata"]["query"]
        for scaled in of_kind(rendered(OVERLAYS / "production"), "ScaledObject")
        for trigger in scaled["spec"]["triggers"]
    }
    values = dict.fromkeys(queries, 0) | expected
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": str(value)} for name, value in series.items()],
        "promql_expr_test": [
            {
                "expr": queries[name],
                "exp_samples": [] if value is None else [{"labels": "{}", "value": value}],
            }
            for name, value in values.items()
        ],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": [test]}))

    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yml")
