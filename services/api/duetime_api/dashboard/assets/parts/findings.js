// What needs attention, worst first, each with the way to the page that says more.

import { el } from "../dom.js";
import { count, duration, plural } from "../format.js";
import { notice } from "./layout.js";
import { link } from "./values.js";

/** Seconds of lag from which a queue is behind. With free executors, a job starts well within this. */
export const BEHIND = 10;

const MOST_SHOWN = 5;

export function findings({ status, queues, silent }) {
  const found = [...ofInstallation(status), ...queues.flatMap(ofQueue), ...ofSchedules(silent)];
  found.sort(([a], [b]) => (b === "bad") - (a === "bad"));
  const lines = found
    .slice(0, MOST_SHOWN)
    .map(([tone, what, advice, way]) => notice(tone, el("strong", what), " ", advice, " ", way));
  const more = found.length > MOST_SHOWN && notice("plain", `And ${count(found.length - MOST_SHOWN)} more.`);
  return el(
    "section.findings",
    { "aria-label": "Needs attention", "data-key": "findings" },
    found.length
      ? [lines, more]
      : notice("good", el("strong", "No queue is behind."), " Every shard has a dispatcher."),
  );
}

function* ofInstallation({ databases, shards, broker }) {
  const fleet = () => link("See the fleet", "fleet");
  const down = databases.filter(({ reachable }) => !reachable).map(({ name }) => name);
  for (const name of down) {
    yield [
      "bad",
      `The database ${name} cannot be reached.`,
      "Its jobs wait, and are missing from these counts.",
      fleet(),
    ];
  }
  const unowned = shards.filter(({ dispatcher, database }) => !dispatcher && !down.includes(database)).length;
  if (unowned) {
    const advice = ["Their schedules make no jobs. Start ", el("code", "duetime dispatcher"), "."];
    yield ["bad", `No dispatcher holds ${plural(unowned, "shard")}.`, advice, fleet()];
  }
  if (broker.reachable === false) {
    yield [
      "warn",
      "Kafka cannot be reached.",
      "Executors pull from Postgres, so jobs start a little later.",
      fleet(),
    ];
  }
}

function ofQueue({ name, paused, due, capped, executors, lag_seconds }) {
  const backlog = `${count(due, capped)} due, the oldest for ${duration(lag_seconds)}.`;
  const jobs = link("See its jobs", "jobs", { queue: name, status: "waiting" });
  if (!due) return [];
  if (paused) return [["warn", `${name} is paused.`, backlog, link("Open the queue", "queues", name)]];
  if (!executors) {
    const advice = [backlog, " Start ", el("code", `duetime executor MODULE:APP --queue ${name}`), "."];
    return [["bad", `${name} has no executor.`, advice, jobs]];
  }
  return lag_seconds < BEHIND
    ? []
    : [["warn", `${name} is behind.`, `${backlog} A job's page says why it waits.`, jobs]];
}

function* ofSchedules({ items, next } = { items: [] }) {
  if (!items.length) return;
  const what = items.length === 1 && !next ? "1 schedule is" : `${count(items.length, next)} schedules are`;
  yield [
    "warn",
    `${what} silent.`,
    "A success is overdue.",
    link("See which", "schedules", { show: "silent" }),
  ];
}
