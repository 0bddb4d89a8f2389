"""`python -m tests.drill`, or `make drill`."""

import logging
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import click
import psutil

from duetime_cli.local import KAFKA_VERSION
from duetime_cli.local.programs import postgres_binaries
from tests.drill import parts, protections
from tests.drill.faults import CATALOGUE
from tests.drill.nodes import ROOT
from tests.drill.run import Plan
from tests.drill.terms import LEASE

_FULL_PAGE = ROOT / "tests/drill/README.md"
_MANUAL_PAGE = ROOT / "docs/guarantees.md"
_PLACE = re.compile(r"(?<=<!-- drill -->\n).*(?=<!-- /drill -->)", re.DOTALL)


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Draws the load, and the faults' order, targets and lengths.")
@click.option("--jobs", default=2_000_000, help="Go on until this many are acknowledged.")
@click.option("--faults", default=1000, help="Go on until there have been this many.")
@click.option("--each", default=3, help="Go on until each fault has occurred this often in each part.")
@click.option(
    "--minutes",
    default=110,
    type=click.FloatRange(0, min_open=True),
    help="Begin no fault after this long, and report what is lacking.",
)
@click.option(
    "--databases",
    default=[1, 2],
    type=click.IntRange(1, 4),
    multiple=True,
    help="Run a part on so many. Repeatable. The parts share the jobs, the faults and the minutes.",
)
@click.option("--rate", default=350, type=click.IntRange(1, 50_000), help="Quick jobs a second.")
@click.option("--dense", is_flag=True, help="Run all side loads at once. For short drills, or more cores.")
@click.option("--only", multiple=True, metavar="PREFIX", help="Faults whose name begins so. Repeatable.")
@click.option(
    "--brokers",
    type=click.Choice([0, 1, 3]),
    help="0 runs on Postgres alone.  [default: 3 on one database, and 1 on more, to spare the machine]",
)
@click.option("--pgbouncer", is_flag=True, help="Put PgBouncer before each Postgres server.")
@click.option(
    "--without",
    type=click.Choice(protections.PROTECTIONS),
    multiple=True,
    help="Remove this protection. Repeatable.",
)
@click.option("--out", type=Path, help="A new folder for the logs.  [default: .duetime/drill-TIME]")
@click.option("--check", is_flag=True, help="Run nothing, and check the logs in --out.")
@click.option("--publish", is_flag=True, help="Write the results into the drill's README and the manual.")
def main(databases, brokers, only, without, out, check, publish, **asked):
    """Run Duetime under load and faults, and check its promises.

    The exit status is 1 if one is broken or goes untested, or if the drill falls short of what was asked.
    """
    folder = (out or ROOT / time.strftime(".duetime/drill-%Y%m%d-%H%M%S")).resolve()
    if check:
        finished = parts.finished(folder)
        if not finished:
            raise click.BadParameter(f"{folder} holds no finished part of a drill.", param_hint="--out")
    else:
        if folder.exists():
            raise click.BadParameter(f"{folder} exists. Name a new folder.", param_hint="--out")
        shapes = [(count, (3 if count == 1 else 1) if brokers is None else brokers) for count in databases]
        brokers = max(each for _, each in shapes)
        if brokers and asked["rate"] < 100:  # Held jobs are always pulled.
            raise click.BadParameter(
                "With Kafka it takes 100 for most jobs to start by a hint.", param_hint="--rate"
            )
        plan = Plan(names=_chosen(only, brokers), brokers=brokers, **asked)
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
        click.echo(f"Logs go to {folder}")
        source = protections.without(without, folder / "source") if without else ()
        finished = parts.run_each(plan, shapes, folder, _setup(plan), source)
    whole = parts.Whole(folder)
    for part in finished:
        click.echo(whole.add(part))
        (folder / "report.md").write_text(whole.markdown())
        if publish:
            _publish(_FULL_PAGE, whole.markdown())
            _publish(_MANUAL_PAGE, whole.summary())
    click.echo(whole.summary())
    sys.exit(whole.has_failed)


def _publish(page, text):
    page.write_text(_PLACE.sub(lambda _: text, page.read_text()))


def _chosen(prefixes, brokers):
    possible = [name for name, kind in CATALOGUE.items() if kind.brokers <= brokers]
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in possible):
            raise click.BadParameter(
                f"{prefix!r} begins none of: {', '.join(possible)}.", param_hint="--only"
            )
    return [name for name in possible if name.startswith(prefixes or "")]


def _setup(plan):
    postgres = subprocess.check_output([postgres_binaries() / "postgres", "--version"], text=True).split()[2]
    kafka = f"Kafka {KAFKA_VERSION}" if plan.brokers else "no Kafka"
    words = zip(sys.argv, sys.argv[1:], strict=False)
    # The logs' folder is no part of the method.
    shown = [word for before, word in words if before != "--out" and not word.startswith("--out")]
    command = shlex.join(["python", "-m", "tests.drill", *shown])
    return (
        f"The command was `{command}` (seed {plan.seed}, {plan.rate:,} quick jobs a "
        f"second, a lease of {LEASE} s).\nEverything shared one machine with "
        f"{os.cpu_count()} cores and {psutil.virtual_memory().total / 2**30:.0f} GiB: "
        f"Python {platform.python_version()}, Postgres {postgres}, {kafka}."
    )


main()
