// What is late, why, and what is coming.

import { address } from "../addresses.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { count, duration, now, plural, sum } from "../format.js";
import { forecastChart, lagChart, latenessChart, noteLags, rate, throughputChart } from "../parts/charts.js";
import { BEHIND, findings } from "../parts/findings.js";
import { card, empty, heading, partialNotice, tiles } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { link } from "../parts/values.js";
import { queueTable } from "./queues.js";

const SLOW_EVERY = 30_000;
const MOST_QUEUES = 8;

export function overviewPage() {
  const slow = { askedAt: -Infinity };

  // The forecast and silence change slowly and cost more, so the rest neither waits nor fails with them.
  async function loadSlow(redraw) {
    slow.askedAt = performance.now();
    try {
      [slow.forecast, slow.silent] = await Promise.all([
        get("forecast"),
        get("schedules", { silent: true, limit: 20 }),
      ]);
      slow.problem = null;
    } catch (problem) {
      slow.problem = problem;
    }
    redraw();
  }

  async function load(redraw) {
    if (slow.problem || performance.now() - slow.askedAt > SLOW_EVERY) loadSlow(redraw);
    const [{ items: queues, partial }, status, activity] = await Promise.all(
      ["queues", "status", "activity"].map((path) => get(path)),
    );
    noteLags(queues, now());
    return { queues, partial, status, activity };
  }

  return [heading("Overview"), live({ load, view: (data) => view({ ...data, ...slow }), every: 5 })];
}

function view(data) {
  const { queues, activity, forecast, problem, partial } = data;
  const pressing = queues.toSorted((a, b) => isBehind(b) - isBehind(a) || b.waiting - a.waiting);
  const coming = problem
    ? card(null, empty("The forecast and silent schedules did not load", problem.message))
    : forecast
      ? forecastChart(forecast)
      : card(null, empty("Forecast", "Counting what is coming…"));
  return [
    partialNotice(partial),
    findings(data),
    tiles(figures(data)),
    el("div.pair", throughputChart(activity), latenessChart(activity), lagChart(queues), coming),
    card(
      "Queues",
      queueTable(pressing.slice(0, MOST_QUEUES)),
      queues.length > MOST_QUEUES && link(`All ${count(queues.length)}`, "queues"),
    ),
  ];
}

const isBehind = (queue) => queue.lag_seconds >= BEHIND;

function figures({ queues, status, activity, forecast }) {
  const total = (field) => sum(queues, (queue) => queue[field]);
  const atLeast = (field) =>
    count(
      total(field),
      queues.some((queue) => queue.capped && queue[field]),
    );
  const minute = activity.buckets.slice(-60 / activity.seconds);
  const measured = minute.map((bucket) => bucket.lateness_p99).filter((value) => value !== null);
  const worst = Math.max(...measured);
  const slots = sum(status.executors, (executor) => executor.concurrency);
  return [
    {
      label: "Started",
      value: rate(sum(minute, (bucket) => bucket.started) / 60),
      note: "over the last minute",
    },
    {
      label: "Lateness, p99",
      value: measured.length ? duration(worst) : "–",
      tone: worst >= BEHIND && "warn",
      note: "worst of the last minute",
    },
    {
      label: "Running",
      value: count(total("running")),
      note: `of ${plural(slots, "slot")}`,
      href: address("jobs", { status: "running" }),
    },
    {
      label: "Waiting",
      value: atLeast("waiting"),
      note: `${atLeast("due")} due now`,
      href: address("jobs", { status: "waiting" }),
    },
    {
      label: "Next hour",
      value: forecast ? count(forecast.total) : "–",
      note: "runs falling due",
      href: address("forecast"),
    },
    {
      label: "Dead",
      value: atLeast("dead"),
      tone: total("dead") > 0 && "bad",
      note: "kept for replay",
      href: address("dead"),
    },
  ];
}
