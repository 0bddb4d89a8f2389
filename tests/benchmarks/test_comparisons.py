"""How Duetime is set against its targets and its peers."""

from dataclasses import replace

import pytest

from benchmarks import speed
from benchmarks.harness.paths import FRONT_PAGE, PUBLISHED
from benchmarks.harness.results import Results
from benchmarks.report.ratios import Ratio, ratio_table
from benchmarks.systems import installing
from duetime.errors import SetupError


def results_of(folder, **workloads):
    """Each workload has, for each system, what its rounds gave as a rate and as a time."""
    results = Results(folder / "results.json")
    for workload, systems in workloads.items():
        for system, values in systems.items():
            for value in values:
                results.add(workload, system, {"jobs_per_s": value, "p50_ms": value})
    return results


def test_a_cost_meets_its_target_by_staying_under_it(tmp_path):
    results = results_of(tmp_path, failing={"duetime": [25, 90, 20]}, plain={"duetime": [10, 10, 10]})
    row = Ratio("Cost", ("failing", "duetime"), ("plain", "duetime"), 3, 2, "p50_ms")
    table = ratio_table(results, [replace(row, less_is_better=True)])
    assert "| 2.50x | 2.00 to 9.00 | 3 | 3x at most: met | 2x at most: **missed** |" in table


def test_the_readme_gains_a_row_for_each_workload_that_is_lost(tmp_path):
    results = results_of(
        tmp_path,
        # By its own median Duetime would lead River here.
        bulk={"duetime": [9, 50, 90], "graphile": [5, 5, 5], "river": [10, 40, 100]},
        batches={"duetime": [20], "graphile": [10]},
        immediate={"duetime": [8], "graphile": [10], "pgqueuer": [4]},
    )
    _, _, bulk, immediate = speed.headline(results).splitlines()
    assert bulk.endswith("| **Behind:** 0.90x River's (0.90 to 1.25) |")
    assert immediate.endswith("| **Behind:** 2.00x PgQueuer's (one round) |")


def test_every_workload_that_a_peer_runs_can_reach_the_readme():
    contested = {workload.name for workload in speed.WORKLOADS if {*workload.systems} & {*speed.PEERS}}
    assert contested <= {comparison.row.workload for comparison in speed.COMPARISONS}


def test_the_readme_has_the_table_of_the_saved_results():
    assert speed.headline(Results(PUBLISHED / "speed.json")) in FRONT_PAGE.read_text()


def test_building_river_without_go_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="`go` is not on the PATH"):
        installing.river()
