"""A published result is the runs of one plan, and nothing can add to it."""

from dataclasses import replace

import pytest
from click.testing import CliRunner

from benchmarks.harness import command, planning
from benchmarks.harness.results import NotMeasured, Results
from benchmarks.harness.suite import Suite, Workload
from benchmarks.report.page import publish
from benchmarks.workloads.spikes import spike
from duetime.errors import SetupError

ONE, TWO = (Workload(name, spike, 10, ["duetime", "graphile"]) for name in ("one", "two"))
SUITE = Suite("example", [ONE, TWO], lambda results: "The tables.")


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "ROOT", tmp_path)
    monkeypatch.setattr(command, "PUBLISHED", tmp_path / "published")
    monkeypatch.setattr(command, "WORK", tmp_path / "work")
    monkeypatch.setattr(command, "FULL_PAGE", tmp_path / "page.md")
    (tmp_path / "page.md").touch()
    return Results(tmp_path / "published" / "example.json")


def planned(workloads, systems=None, rounds=3):
    turns = planning.turns_of(workloads, systems, [], rounds)
    return turns, planning.plan_of(turns, "the first command")


def sit(results, workloads, systems=None, stop_after=None, cpu="one core"):
    turns, plan = planned(workloads, systems)
    results.begin(plan, {"CPU": cpu}, {"Python": "3"})
    for turn in turns[:stop_after]:
        results.add(turn.workload.name, turn.system.name, {"jobs_per_s": 1}, at="2030-01-01T00:00")
    return Results(results.path)


def invoke(*arguments):
    return CliRunner().invoke(command.command(SUITE), list(map(str, arguments)))


def test_systems_take_turns_and_swap_places_each_round():
    turns, _ = planned([ONE], rounds=2)
    assert [turn.system.name for turn in turns] == ["graphile", "duetime", "duetime", "graphile"]


def test_workloads_swap_places_each_round_too():
    turns, _ = planned([ONE, TWO], ["duetime"])
    assert [turn.workload.name for turn in turns] == ["one", "two", "two", "one", "one", "two"]


def test_resuming_makes_the_rest_of_the_plan_and_then_nothing(results):
    turns, plan = planned([ONE, TWO])
    assert planning.remaining(turns, plan, sit(results, [ONE, TWO], stop_after=5)) == turns[5:]
    assert planning.remaining(turns, plan, sit(results, [ONE, TWO])) == []


@pytest.mark.parametrize("other", [([ONE], None, 9), ([ONE], ["duetime"]), ([ONE, TWO],)])
def test_resuming_refuses_another_plan(results, other):
    with pytest.raises(SetupError, match="Add it to `the first command`"):
        planning.remaining(*planned(*other), sit(results, [ONE]))


def test_resuming_refuses_another_size_or_other_code(results, tmp_path):
    saved = sit(results, [ONE], stop_after=1)
    with pytest.raises(SetupError, match="has changed"):
        planning.remaining(*planned([replace(ONE, size=11)]), saved)
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "faster.sql").write_text("select")
    with pytest.raises(SetupError, match="has changed"):
        planning.remaining(*planned([ONE]), saved)


def test_more_rounds_never_reach_the_published_results(results):
    sit(results, [ONE, TWO])
    before = results.path.read_text()
    assert "records no plan to resume" in invoke("-r", 9, "--resume").output
    assert "This is a trial" in invoke("-r", 9, "--results", results.path).output
    assert results.path.read_text() == before


def test_a_plan_that_was_stopped_is_not_published_then_or_later(results, tmp_path):
    sit(results, [ONE], stop_after=4)
    assert "Only a complete plan is published" in invoke("--report").output
    assert (tmp_path / "page.md").read_text() == ""
    assert sit(results, [TWO]).rounds("one", "duetime") == []
    assert invoke("--report").exit_code == 0
    assert "The tables." in (tmp_path / "page.md").read_text()


def test_runs_of_different_sittings_are_never_paired(results):
    across = "jobs_per_s", ("one", "duetime"), ("two", "duetime")
    assert sit(results, [ONE, TWO]).ratios(*across) == [1, 1, 1]
    saved = sit(results, [ONE], ["duetime"])
    assert saved.rounds("one", "graphile") == []
    assert saved.ratios("jobs_per_s", ("two", "duetime"), ("two", "graphile")) == [1, 1, 1]
    with pytest.raises(NotMeasured):
        saved.ratios(*across)


def test_a_page_names_the_workloads_that_ran_on_other_hardware(results, tmp_path):
    page = tmp_path / "page.md"
    sit(results, [ONE, TWO])
    publish(SUITE, sit(results, [ONE]), page, page, page)
    assert "another time" not in page.read_text()
    publish(SUITE, sit(results, [ONE], cpu="two cores"), page, page, page)
    now, before = page.read_text().split("Measured at another time: `two`.")
    assert "two cores" in now
    assert "one core" in before
