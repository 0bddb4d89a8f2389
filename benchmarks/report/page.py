"""Writes a suite's section of the page, between its two marker comments, and leaves the rest alone."""

from pathlib import Path

from benchmarks.harness.results import Results
from benchmarks.harness.suite import Suite


def publish(suite: Suite, results: Results, page: Path) -> None:
    page.parent.mkdir(exist_ok=True)
    parts = [suite.tables(results), _circumstances(results)]
    if suite.chart:
        chart = page.with_name(f"{page.stem}-{suite.name}.svg")
        chart.write_text(suite.chart(results))
        parts.insert(0, f"![Bar charts of figures from the table below]({chart.name})")
    begin, end = f"<!-- benchmarks:{suite.name}:begin -->", f"<!-- benchmarks:{suite.name}:end -->"
    text = page.read_text() if page.exists() else "# Performance\n"
    if begin not in text:
        text += f"\n{begin}\n{end}\n"
    before, _, rest = text.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"{page} has {begin} and no {end} after it. Add that, and run again with --report.")
    page.write_text("\n\n".join([before + begin, *parts, end + after]))


def _circumstances(results: Results) -> str:
    hardware = ", ".join(results.machine.values())
    versions = ", ".join(f"{name} {version}" for name, version in sorted(results.versions.items()))
    runs = results.every_run()
    times = sorted(run["at"][:16].replace("T", " ") for *_, run in runs)
    failures = [
        f"{workload} on {system} ({run['failed']})" for workload, system, run in runs if "failed" in run
    ]
    return (
        f"Hardware, shared by the servers, the workers and the load: {hardware}.\nVersions: {versions}.\n"
        f"{len(runs)} runs from {times[0]} to {times[-1]} UTC. Failed: {'; '.join(failures) or 'none'}."
    )
