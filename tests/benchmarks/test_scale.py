"""The scale suite's verdicts can fail."""

import pytest

from benchmarks.harness.errors import RunFailed
from benchmarks.harness.results import Results
from benchmarks.harness.starts import Starts
from benchmarks.scale import flatness, suite, top_of_hour
from benchmarks.tracing import tracing_cost


@pytest.mark.parametrize(
    ("started", "complaint"),
    [
        ([(0, 100)], "1 never started, and 0 starts"),
        ([(0, 100), (1, 101), (1, 101)], "0 never started, and 1 starts"),
        ([(0, 100), (0, 100)], "1 never started, and 1 starts"),
        ([(0, 100), (1, 100)], "1 never started, and 1 starts"),
    ],
)
def test_a_lost_doubled_or_misplaced_run_fails_the_top_of_the_hour(started, complaint):
    numbers, dues = zip(*started, strict=True)
    with pytest.raises(RunFailed, match=complaint):
        top_of_hour.verify(Starts(numbers, dues, dues), {(0, 100), (1, 101)})


@pytest.mark.parametrize("growing", ["nothing", "p99_ms", "index_mb", "mb.executors_2", "early"])
def test_whatever_doubles_in_the_hour_is_a_miss_and_so_is_an_early_start(growing, tmp_path):
    names = "p99_ms", "index_mb", "mb.api_1", "mb.executors_2"
    samples = [{name: 60 + minute * (name == growing) for name in names} for minute in range(60)]
    for minute, sample in enumerate(samples):
        sample["early"] = int(growing == "early" and minute == 30)
    results = Results(tmp_path / "results.json")
    results.add("hour", "duetime", flatness.judged(samples))

    assert suite.tables(results).count("**missed**") == (growing != "nothing")


def test_the_cost_of_tracing_is_the_median_of_its_pairs(tmp_path):
    results = Results(tmp_path / "results.json")
    for off, on in [(100, 130), (200, 210), (120, 108)]:
        results.add("untraced", "duetime", {"us_per_job": off})
        results.add("traced", "duetime", {"us_per_job": on})

    assert "by +5.0%." in tracing_cost(results)
    assert "from -10.0% to +30.0%" in tracing_cost(results)
