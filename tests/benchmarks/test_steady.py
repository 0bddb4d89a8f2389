"""What the steady state's costs are used for."""

from benchmarks import revisions
from benchmarks.harness.results import Results
from benchmarks.scale import sizing


def costs(microseconds, wal):
    by_group = {f"us_per_job.{group}": microseconds for group in sizing.GROUPS}
    return by_group | {"jobs": 10, "slots": 10, "wal_bytes": 10 * wal, "wal_per_job": wal, "bytes_per_run": 1}


def test_sizing_takes_the_higher_of_first_runs_and_the_steady_state(tmp_path):
    results = Results(tmp_path / "results.json")
    results.add("top-of-hour", "duetime", costs(30, 1000))
    results.add("hourly", "duetime", costs(200, 4000))
    results.add("steady", "duetime", costs(150, 6000))

    table = sizing.sizing(results)

    assert "| CPU per run in Postgres | 30 µs | 200 µs |" in table
    assert "| Write-ahead log per run | 1,000 bytes | 6,000 bytes |" in table


def test_processor_time_and_log_are_each_held_to_half_of_the_first_releases(tmp_path):
    results = Results(tmp_path / "results.json")
    results.add("steady", "duetime", costs(60, 400))
    results.add("steady", revisions.FIRST_RELEASE, costs(100, 1000))

    table = revisions.tables(results)

    assert "CPU in Postgres | 0.60x | 0.60 to 0.60 | 1 | 0.5x at most: **missed** |" in table
    assert "write-ahead log | 0.40x | 0.40 to 0.40 | 1 | 0.5x at most: met |" in table
