// Searches jobs.

import { go } from "../addresses.js";
import { get, pick, search } from "../api.js";
import { el } from "../dom.js";
import { toast } from "../parts/dialogs.js";
import { filters, tabs } from "../parts/filters.js";
import { card, empty, heading, notice, partialNotice } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { paged, table } from "../parts/table.js";
import { firstLine, link, status, took, when } from "../parts/values.js";

const LIMIT = 50;
const UUID = /^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$/i;
const FIELDS = {
  find: "Id, or key",
  type: "Type",
  queue: "Queue",
  error_contains: "Error contains",
  owner: "Owner",
};
const SENT = ["status", "type", "queue", "error_contains", "owner", "schedule_id", "cursor"];
const STATUSES = {
  "": "All",
  waiting: "Waiting",
  running: "Running",
  done: "Done",
  dead: "Dead",
  cancelled: "Cancelled",
  skipped: "Skipped",
};

export function jobsPage({ query }) {
  const wanted = pick(query, SENT);
  const none = Object.keys(wanted).length
    ? empty(
        "No job matches",
        "Types, queues and owners must match exactly. Finished jobs are kept for a limited time.",
      )
    : empty("No jobs yet", ["Submit one with ", el("code", "POST /jobs"), ", and it shows here."]);
  const view = (page) => [
    partialNotice(page.partial),
    card(null, paged(page, { place: ["jobs"], query, limit: LIMIT, list: jobTable, none })),
  ];
  return [
    heading("Jobs"),
    tabs("jobs", query, "status", STATUSES),
    filters("jobs", query, FIELDS, find),
    query.schedule_id &&
      notice("plain", "Only the jobs of ", link("one schedule", "schedules", query.schedule_id), "."),
    live({ load: () => search("jobs", wanted, LIMIT), view, every: 5, steady: true }),
  ];
}

/** An id, or a type and a key, name one job, and lead straight to it. */
async function find({ find: text, ...query }) {
  if (!text) return go("jobs", query);
  if (UUID.test(text) && !query.type) return go("jobs", text);
  if (!query.type) return toast("bad", "A key is unique within a type. Give the type too.");
  try {
    go("jobs", (await get(`jobs/by-key/${encodeURIComponent(query.type)}/${encodeURIComponent(text)}`)).id);
  } catch (problem) {
    if (UUID.test(text)) go("jobs", text);
    else toast("bad", problem.message);
  }
}

function jobTable(jobs) {
  const gist = (job) =>
    job.error && job.status !== "done"
      ? el("span.clip.bad", firstLine(job.error))
      : el("span.clip.mono.muted", job.payload !== null && JSON.stringify(job.payload).slice(0, 200));
  return table(jobs, (job) => job.id, [
    ["Type", (job) => link(el("span.clip", job.type), "jobs", job.id), "name"],
    ["Id", (job) => el("span.mono.faint", { title: job.id }, `…${job.id.slice(-8)}`), "extra"],
    ["Status", (job) => status(job.status)],
    ["Payload or error", gist, "grow extra"],
    ["Queue", (job) => job.queue, "extra"],
    ["Attempt", (job) => [job.attempt, el("span.faint", ` / ${job.max_attempts}`)], "number extra"],
    ["Took", (job) => took(job.started_at, job.status !== "cancelled" && job.finished_at), "number extra"],
    ["Due", (job) => when(job.run_at), "number"],
  ]);
}
