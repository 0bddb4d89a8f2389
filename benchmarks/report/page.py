"""Writes a suite's section of each page, between its two marker comments, and leaves the rest alone."""

from pathlib import Path

from benchmarks.harness.results import Results
from benchmarks.harness.suite import Suite


def publish(suite: Suite, results: Results, full_page: Path, manual_page: Path, front_page: Path) -> None:
    _write_section(suite, full_page, [suite.tables(results), f"{_machine(results)}\n{_runs(results)}"])
    if suite.headline:
        _write_section(suite, front_page, [suite.headline(results)])
    if not suite.summary:
        return
    parts = [suite.summary(results), _machine(results)]
    if suite.chart:
        chart = manual_page.with_name(f"{manual_page.stem}-{suite.name}.svg")
        chart.write_text(suite.chart(results))
        parts.insert(0, f"![Bar charts of figures from the table below]({chart.name})")
    _write_section(suite, manual_page, parts)


def _write_section(suite: Suite, page: Path, parts: list[str]) -> None:
    begin, end = f"<!-- benchmarks:{suite.name}:begin -->", f"<!-- benchmarks:{suite.name}:end -->"
    text = page.read_text()
    if begin not in text:
        text += f"\n{begin}\n{end}\n"
    before, _, rest = text.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"{page} has {begin} and no {end} after it. Add that, and run again with --report.")
    page.write_text("\n\n".join([before + begin, *parts, end + after]))


def _machine(results: Results) -> str:
    """Earlier sittings are named only if their hardware or a version was different."""
    versions, others = dict(results.versions), []
    for sitting in results.earlier:
        if sitting.machine == results.machine and sitting.versions | versions == versions | sitting.versions:
            versions |= sitting.versions
        else:
            workloads = ", ".join(f"`{name}`" for name in sitting.workloads)
            others.append(
                f"Measured at another time: {workloads}.\n{_setup(sitting.machine, sitting.versions)}"
            )
    return "\n\n".join([_setup(results.machine, versions), *others])


def _setup(machine: dict[str, str], versions: dict[str, str]) -> str:
    hardware = ", ".join(machine.values())
    software = ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))
    return f"Hardware, shared by the servers, the workers and the load: {hardware}.\nVersions: {software}."


def _runs(results: Results) -> str:
    runs = results.every_run()
    times = sorted(run["at"][:16].replace("T", " ") for *_, run in runs)
    failures = [
        f"{workload} on {system} ({run['failed']})" for workload, system, run in runs if "failed" in run
    ]
    return f"{len(runs)} runs from {times[0]} to {times[-1]} UTC. Failed: {'; '.join(failures) or 'none'}."
