// The load that is coming, and the spikes that a spread would flatten.

import { get } from "../api.js";
import { el } from "../dom.js";
import { count, duration, instant } from "../format.js";
import { forecastChart } from "../parts/charts.js";
import { tabs } from "../parts/filters.js";
import { card, empty, heading, partialNotice } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { table } from "../parts/table.js";
import { amount, clipped, link } from "../parts/values.js";

const MOST_SPIKES = 10;
const HORIZONS = { "": "1 hour", "3h": "3 hours", "12h": "12 hours", "24h": "24 hours" };

export const forecastPage = ({ query }) => [
  heading("Forecast", { about: "Runs that will fall due, from waiting jobs and from schedules." }),
  tabs("forecast", query, "horizon", HORIZONS),
  live({ load: () => get("forecast", { horizon: query.horizon }), view, every: 30 }),
];

function view(forecast) {
  const { queues, spikes, partial } = forecast;
  const largest = spikes
    .toSorted((a, b) => b.runs - a.runs)
    .slice(0, MOST_SPIKES)
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const calm = empty("No spikes", "No minute is crowded by schedules that a spread would flatten.");
  return [
    partialNotice(partial),
    el("div.tall", forecastChart(forecast)),
    card(
      "Spikes",
      spikes.length ? spikeTable(largest) : calm,
      spikes.length > MOST_SPIKES && el("span.muted", `the ${MOST_SPIKES} largest`),
    ),
    queues.length > 0 && card("By queue", queueTable(queues)),
  ];
}

const queueLink = ({ queue }) => link(clipped(queue), "queues", queue);

const queueTable = (queues) =>
  table(queues, (each) => each.queue, [
    ["Queue", queueLink, "grow"],
    ["Already due", (each) => amount(each.overdue), "number extra"],
    ["Busiest minute", (each) => amount(Math.max(...each.runs)), "number"],
    ["Runs", (each) => amount(each.total), "number"],
  ]);

const spikeTable = (spikes) =>
  table(spikes, (spike) => spike.queue + spike.at, [
    ["Minute", (spike) => instant(spike.at, undefined, { brief: true })],
    ["Queue", queueLink, "grow"],
    ["Runs", (spike) => amount(spike.runs), "number"],
    ["Without a spread", (spike) => amount(spike.flattenable), "number extra"],
    [
      "What would help",
      (spike) => `A spread of ${duration(spike.spread)} leaves about ${count(spike.flattened)}`,
    ],
  ]);
