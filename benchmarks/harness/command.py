"""The command line that the suites share."""

import asyncio
import platform
import shlex
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import uvloop

from benchmarks.harness import machine
from benchmarks.harness.paths import FRONT_PAGE, FULL_PAGE, MANUAL_PAGE, PUBLISHED, WORK
from benchmarks.harness.planning import plan_of, remaining, turns_of
from benchmarks.harness.results import Plan, Results
from benchmarks.harness.runner import Turn, take_turns
from benchmarks.harness.servers import start_servers
from benchmarks.harness.suite import Suite, Workload
from benchmarks.report.page import publish
from benchmarks.report.ratios import against_baselines
from benchmarks.systems.catalogue import SYSTEMS
from benchmarks.systems.revisions import at_revision
from duetime.errors import SetupError

POSITIVE = click.IntRange(min=1)


class Names(click.ParamType):
    name = "a,b,..."

    def __init__(self, known: Sequence[str]) -> None:
        self.known = known

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        return [click.Choice(self.known).convert(name.strip(), param, ctx) for name in value.split(",")]


def command(suite: Suite) -> click.Command:
    names = [workload.name for workload in suite.workloads]

    @click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
    @click.option("-w", "--workloads", type=Names(names), help=f"Of {', '.join(names)}.")
    @click.option("-s", "--systems", type=Names(list(SYSTEMS)), help=f"Of {', '.join(SYSTEMS)}.")
    @click.option("--baseline", "revisions", metavar="REV", multiple=True, help="Run this git revision too.")
    @click.option("-r", "--rounds", type=POSITIVE, default=suite.rounds, help="Try another number of rounds.")
    @click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies sizes.")
    @click.option("--executors", type=POSITIVE, help="Try another number of executors or peer workers.")
    @click.option("--concurrency", type=POSITIVE, help="Try another number of slots in a Duetime executor.")
    @click.option("--statements", is_flag=True, help="Print each run's costliest SQL statements.")
    @click.option("--no-docs", is_flag=True, help="A trial. The five options above imply it.")
    @click.option("--results", "path", type=click.Path(dir_okay=False, path_type=Path), help="The JSON file.")
    @click.option("--resume", is_flag=True, help="Complete the plan of a command that was stopped.")
    @click.option("--install", is_flag=True, help="Run nothing, and fetch what the runs would need.")
    @click.option("--report", is_flag=True, help="Run nothing, and make the tables from the saved results.")
    def main(
        workloads: list[str] | None,
        systems: list[str] | None,
        rounds: int,
        revisions: tuple[str, ...],
        scale: float,
        executors: int | None,
        concurrency: int | None,
        statements: bool,
        no_docs: bool,
        path: Path | None,
        resume: bool,
        install: bool,
        report: bool,
    ) -> None:
        """Run the benchmarks, and write their tables into benchmarks/results/README.md and the manual.

        The chosen workloads replace all their earlier results, and leave those of the others. A trial
        touches neither the pages nor the published results.
        """
        extra_table = bool(revisions) and not suite.compares_revisions
        altered = rounds != suite.rounds or scale != 1 or executors or concurrency
        trial = bool(no_docs or altered or statements or extra_table)
        if trial and not report and path and path.resolve().is_relative_to(PUBLISHED):
            raise click.UsageError(f"This is a trial, so --results cannot be in {PUBLISHED}.")
        # Each scale has a file of its own, so that no target compares runs of different sizes.
        usual = WORK / f"{suite.name}-at-{scale:g}.json" if trial else PUBLISHED / f"{suite.name}.json"
        results = Results(path or usual)
        failed: list[Turn] = []
        if not report:
            chosen = [workload for workload in suite.workloads if workload.name in (workloads or names)]
            chosen = [_adjusted(each, scale, executors, concurrency) for each in chosen]
            try:
                baselines = list({system.name: system for system in map(at_revision, revisions)}.values())
                if not (turns := turns_of(chosen, systems, baselines, rounds)):
                    raise click.UsageError("None of those systems runs any of those workloads.")
                if install:
                    print(_install(turns))
                    return
                plan = plan_of(
                    turns, f"{click.get_current_context().command_path} {shlex.join(sys.argv[1:])}".strip()
                )
                if resume:
                    turns = remaining(turns, plan, results)
                failed = _run(turns, results, None if resume else plan, statements)
            except SetupError as error:
                raise click.ClickException(str(error)) from None
        print(f"\n{suite.tables(results)}\n\nResults: {results.path}")
        if extra_table:
            print(f"\n{against_baselines(results)}")
        if not trial:
            if results.incomplete():
                raise click.ClickException(
                    f"Only a complete plan is published. Add --resume to `{results.plan.command}`."
                )
            publish(suite, results, FULL_PAGE, MANUAL_PAGE, FRONT_PAGE)
            print(f"Pages: {FULL_PAGE}, {MANUAL_PAGE}")
        if failed:
            raise click.ClickException(f"These runs failed: {'; '.join(map(str, failed))}.")

    return main


def _adjusted(workload: Workload, scale: float, executors: int | None, concurrency: int | None) -> Workload:
    fleet = replace(
        workload.fleet,
        executors=workload.fleet.executors and (executors or workload.fleet.executors),
        concurrency=concurrency or workload.fleet.concurrency,
    )
    return replace(workload, size=max(1, round(workload.size * scale)), fleet=fleet)


def _install(turns: list[Turn]) -> dict[str, str]:
    systems = dict.fromkeys(turn.system for turn in turns)
    return {name: version for system in systems for name, version in system.install().items()}


def _run(turns: list[Turn], results: Results, new_plan: Plan | None, statements: bool) -> list[Turn]:
    if not turns:
        return []
    WORK.mkdir(exist_ok=True)
    versions = _install(turns) | {"Python": platform.python_version()}

    async def run() -> list[Turn]:
        # Being told to stop unwinds as Ctrl-C does, and so leaves no process behind.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
        async with start_servers(any(turn.system.needs_kafka for turn in turns), statements) as servers:
            if new_plan:
                results.begin(new_plan, machine.describe(), versions | await servers.versions())
                results.save()
            return await take_turns(turns, servers, results)

    try:
        return uvloop.run(run())
    except asyncio.CancelledError:
        raise click.ClickException("Stopped. --resume makes the remaining runs.") from None
