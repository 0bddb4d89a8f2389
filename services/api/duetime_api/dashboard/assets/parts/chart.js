// A chart over time, as lines or as stacked bars. It is laid out in percentages, so it fits any width.

import { el, patch, svg } from "../dom.js";
import { clock, sum } from "../format.js";

const MINUTE = 60_000;
const TIME_STEPS = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 240, 360].map((minutes) => minutes * MINUTE);
const SECOND_STEPS = [15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14_400, 28_800, 43_200, 86_400];
const MOST_GRID_LINES = 4;
const MOST_TIME_LABELS = 6;

/** The point that the reader is at in each chart. It outlasts a refresh. */
const cursors = new Map();

/**
 * `times` are evenly spaced, `step` milliseconds apart, and `least` is the lowest top of the scale.
 * Each of `series` is `{name, tone, values, summary}`, with null for a gap.
 * The legend shows the summaries, or the values under the cursor.
 */
export function chart(spec) {
  const { title, about, times, step, series, format, bars = false, none } = spec;
  const cursor = cursors.get(title) < times.length ? cursors.get(title) : null;
  const heights = bars
    ? times.map((_, at) => sum(series, ({ values }) => values[at]))
    : series.flatMap(({ values }) => values);
  const grid = gridLines(Math.max(spec.least, ...heights), spec.inSeconds);
  const span = bars ? times.length : times.length - 1;
  const x = (at) => (100 * at) / span;
  const y = (value) => 100 - (100 * value) / grid.at(-1);

  const moveTo = (plot, at) => {
    if (at === null) cursors.delete(title);
    else cursors.set(title, Math.min(Math.max(at, 0), times.length - 1));
    patch(plot.closest("figure"), [...chart(spec).childNodes]);
  };
  const reading = {
    onpointermove({ currentTarget, clientX }) {
      const { left, width } = currentTarget.getBoundingClientRect();
      moveTo(currentTarget, Math.floor(((clientX - left) / width) * span + (bars ? 0 : 0.5)));
    },
    onkeydown({ currentTarget, key }) {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (by) moveTo(currentTarget, cursor === null ? (by > 0 ? 0 : Infinity) : cursor + by);
    },
    onpointerleave: ({ currentTarget }) => moveTo(currentTarget, null),
    onblur: ({ currentTarget }) => moveTo(currentTarget, null),
  };

  const across = `${x(cursor + (bars ? 0.5 : 0))}%`;
  const drawing = svg(
    "svg",
    grid.map((value) => [
      svg("line.grid", { x2: "100%", y1: `${y(value)}%`, y2: `${y(value)}%` }),
      svg("text.value", { x: -8, y: `${y(value)}%` }, format(value)),
    ]),
    timeLabels(times[0], span * step),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      (bars ? drawBars : drawLines)(series, x, y),
    ),
    !bars && series.map((each) => drawDot(each, cursor ?? times.length - 1, x, y)),
    cursor !== null && svg("line.cursor", { x1: across, x2: across, y2: "100%" }),
  );
  const entry = ({ name, tone, values, summary }) => {
    const value = cursor === null ? summary : values[cursor] === null ? "–" : format(values[cursor]);
    return el("li", el("i", { class: tone }), el("span.clip", name), el("b", value));
  };
  const caption = cursor === null ? about : `at ${clock(times[cursor], step < MINUTE)}`;
  return el(
    "figure.card.chart",
    { "data-key": title },
    el(
      "figcaption",
      el("div", el("h2", title), el("span.muted", caption)),
      el("ul.legend", series.map(entry)),
    ),
    el(
      "div.plot",
      { tabindex: 0, role: "img", "aria-label": `${title}, ${about}`, ...reading },
      drawing,
      !heights.some(Boolean) && el("p", none),
    ),
  );
}

/** Round values from zero to at least `highest`. Lengths of time are round in minutes and hours. */
function gridLines(highest, inSeconds) {
  const rough = highest / MOST_GRID_LINES;
  const decimal = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough)));
  const step = [...(inSeconds && rough > 10 ? SECOND_STEPS : []), ...decimal].find((each) => each >= rough);
  return Array.from({ length: Math.ceil(highest / step) + 1 }, (_, index) => index * step);
}

function timeLabels(start, length) {
  const step = TIME_STEPS.find((each) => length / each <= MOST_TIME_LABELS);
  const zone = new Date(start).getTimezoneOffset() * MINUTE;
  const labels = [];
  for (
    let time = Math.ceil((start - zone) / step) * step + zone;
    time < start + length * 0.98;
    time += step
  ) {
    const place = { x: `${(100 * (time - start)) / length}%`, y: "100%", dy: 18 };
    labels.push(svg("text.time", place, clock(time, step < MINUTE)));
  }
  return labels;
}

function drawBars(series, x, y) {
  const [inset, width] = [x(0.12), x(0.76)];
  return series.map(({ tone, values }, layer) => {
    const bar = (value, at) => {
      const below = sum(series.slice(0, layer), (lower) => lower.values[at]);
      return value ? `M${x(at) + inset} ${y(below)}V${y(below + value)}h${width}V${y(below)}z` : "";
    };
    return svg("path.bars", { class: tone, d: values.map(bar).join("") });
  });
}

/** The first series is drawn last, and so on top. A stretch of one point shows as its line's round end. */
function drawLines(series, x, y) {
  return series.toReversed().map(({ tone, values }) => {
    let [line, area] = ["", ""];
    values.forEach((value, at) => {
      if (value === null) return;
      const [begins, ends] = [(values[at - 1] ?? null) === null, (values[at + 1] ?? null) === null];
      const point = `${x(at)} ${y(value)}`;
      line += `${begins ? `M${point}` : ""}L${point}`;
      area += `${begins ? `M${x(at)} 100` : ""}L${point}${ends ? "V100z" : ""}`;
    });
    return svg("g", { class: tone }, svg("path.area", { d: area }), svg("path.line", { d: line }));
  });
}

const drawDot = ({ tone, values }, at, x, y) =>
  values[at] !== null && svg("circle", { class: tone, cx: `${x(at)}%`, cy: `${y(values[at])}%`, r: 3 });
