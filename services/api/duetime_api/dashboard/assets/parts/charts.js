// The four charts: what each one plots.

import { compact, count, duration, sum } from "../format.js";
import { chart } from "./chart.js";

const MINUTE = 60_000;
const QUEUE_TONES = ["first", "second", "third"];
const MOST_BARS = 180;
const LAG_STEP = 5000;
const LAG_POINTS = { least: 13, most: 121 };

/** The API gives only the present lag, so this is what the tab has seen: by time, then by queue. */
const lags = new Map();

export const rate = (perSecond) =>
  `${perSecond && perSecond < 0.1 ? "<0.1" : compact(Number(perSecond.toFixed(1)))}/s`;
export const failures = ({ finished }) =>
  sum(["failed", "timed_out", "crashed"], (kind) => finished[kind] ?? 0);

const overBuckets = ({ buckets, seconds }) => ({
  times: buckets.map(({ at }) => Date.parse(at)),
  step: seconds * 1000,
});

export function throughputChart(activity) {
  const series = (name, tone, valueOf) => ({
    name,
    tone,
    values: activity.buckets.map((bucket) => valueOf(bucket) / activity.seconds),
    summary: count(sum(activity.buckets, valueOf)),
  });
  return chart({
    title: "Throughput",
    about: "attempts ended, last 10 minutes",
    ...overBuckets(activity),
    series: [
      series("done", "first", ({ finished }) => finished.done ?? 0),
      series("to retry", "warn", failures),
      series("dead", "bad", ({ finished }) => finished.dead ?? 0),
    ],
    format: rate,
    least: 0.4,
    bars: true,
    none: "No job has ended in the last 10 minutes",
  });
}

export function latenessChart(activity) {
  const series = (name, tone) => {
    const values = activity.buckets.map((bucket) => bucket[`lateness_${name}`]);
    const latest = values.findLast((value) => value !== null);
    return { name, tone, values, summary: latest === undefined ? "–" : duration(latest) };
  };
  return chart({
    title: "Start lateness",
    about: "from due to started",
    ...overBuckets(activity),
    series: [series("p50", "first"), series("p99", "second")],
    format: duration,
    least: 0.02,
    inSeconds: true,
    none: "No job has started in the last 10 minutes",
  });
}

export function noteLags(queues, time) {
  const point = Math.round(time / LAG_STEP);
  lags.set(point, new Map(queues.map(({ name, lag_seconds }) => [name, lag_seconds])));
  for (const old of lags.keys()) if (old <= point - LAG_POINTS.most) lags.delete(old);
}

export function lagChart(queues) {
  const [first, last] = [Math.min(...lags.keys()), Math.max(...lags.keys())];
  const length = Math.max(last - first + 1, LAG_POINTS.least);
  const points = Array.from({ length }, (_, index) => last - length + 1 + index);
  // A line goes on across a slow refresh, but not across time spent on another page.
  const seenAt = (point) => [0, 1, 2, 3].map((back) => lags.get(point - back)).find(Boolean);
  const series = queues
    .map(({ name, lag_seconds }) => ({
      name,
      values: points.map((point) => seenAt(point)?.get(name) ?? null),
      summary: duration(lag_seconds),
    }))
    .sort((a, b) => Math.max(...b.values) - Math.max(...a.values))
    .slice(0, QUEUE_TONES.length)
    .sort((a, b) => a.name.localeCompare(b.name));
  return chart({
    title: "Queue lag",
    about: "age of the oldest due job, since this tab opened",
    times: points.map((point) => point * LAG_STEP),
    step: LAG_STEP,
    series: series.map((each, index) => ({ ...each, tone: QUEUE_TONES[index] })),
    format: duration,
    least: 2,
    inSeconds: true,
    none: "No job is overdue",
  });
}

export function forecastChart({ start, minutes, queues, estimated }) {
  // A bar that stands for several minutes shows the busiest of them, since the peak is what needs executors.
  const width = Math.ceil(minutes / MOST_BARS);
  const totals = Array.from({ length: minutes }, (_, minute) => sum(queues, ({ runs }) => runs[minute]));
  const busiest = Array.from({ length: Math.ceil(minutes / width) }, (_, bar) => {
    const within = totals.slice(bar * width, (bar + 1) * width);
    return bar * width + within.indexOf(Math.max(...within));
  });
  const series = (name, tone, some) => ({
    name,
    tone,
    values: busiest.map((minute) => sum(some, ({ runs }) => runs[minute])),
    summary: compact(sum(some, ({ total }) => total)),
  });
  const coming = queues.filter(({ total }) => total);
  const rest = coming.slice(QUEUE_TONES.length);
  return chart({
    title: "Forecast",
    about: ["runs due per minute", width > 1 && `the peak of each ${width}`, estimated && "estimated"]
      .filter(Boolean)
      .join(", "),
    times: busiest.map((_, bar) => Date.parse(start) + bar * width * MINUTE),
    step: width * MINUTE,
    series: [
      ...coming
        .slice(0, QUEUE_TONES.length)
        .map((queue, index) => series(queue.queue, QUEUE_TONES[index], [queue])),
      ...(rest.length ? [series("others", "plain", rest)] : []),
    ],
    format: compact,
    least: 4,
    bars: true,
    none: `Nothing falls due in the next ${duration(minutes * 60)}`,
  });
}
