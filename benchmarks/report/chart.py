"""Bar charts as one SVG, on a ground of its own so that it reads on light and dark pages alike."""

from collections.abc import Sequence
from contextlib import suppress
from html import escape

from benchmarks.harness.results import NotMeasured, Results
from benchmarks.report.tables import Row
from benchmarks.systems.catalogue import SYSTEMS

WIDTH, MARGIN, LABEL_WIDTH, BAR_WIDTH, LINE = 760, 20, 180, 440, 26
COLOURS = {"duetime": "#1d5fd1", "duetime-postgres": "#7da7ee", "ceiling": "#d9dde3"}
PEER_COLOUR = "#7b8491"


def bar_chart(results: Results, panels: Sequence[Row], systems: Sequence[str]) -> str:
    shapes, y = [], MARGIN
    for panel in panels:
        values = {}
        for system in systems:
            with suppress(NotMeasured):
                values[system] = results.median(panel.workload, system, panel.figure)
        shapes.append(f'<text x="{MARGIN}" y="{y + 14}" font-weight="600">{escape(panel.title)}</text>')
        for system, value in values.items():
            y += LINE
            shapes += _bar(system, panel.form.format(value), value / max(values.values()), y)
        y += LINE + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" role="img"',
            ' font-family="system-ui, sans-serif" font-size="14" fill="#1c2330">',
            f"<title>{escape('. '.join(panel.title for panel in panels))}</title>",
            f'<rect width="{WIDTH}" height="{y}" rx="8" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _bar(system: str, label: str, share: float, y: int) -> list[str]:
    x, width = MARGIN + LABEL_WIDTH, max(1, round(BAR_WIDTH * share))
    colour = COLOURS.get(system, PEER_COLOUR)
    return [
        f'<text x="{x - 10}" y="{y + 14}" text-anchor="end">{escape(SYSTEMS[system].title)}</text>',
        f'<rect x="{x}" y="{y}" width="{width}" height="19" rx="2" fill="{colour}"/>',
        f'<text x="{x + width + 8}" y="{y + 14}">{escape(label)}</text>',
    ]
