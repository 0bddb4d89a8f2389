// Graphile Worker, tuned for throughput: a local queue, batched completions and a short poll.
//
// usage: node graphile_peer.mjs (install | work | produce) URL
//
// A producer reads one batch a line, and answers with the time at which it began to submit it.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Logger, makeWorkerUtils, run, runMigrations } from "graphile-worker";

const CONCURRENCY = 24;
const FLUSH_MS = 10;
const FLEET = JSON.parse(process.env.BENCH_FLEET);

const [role, connectionString] = process.argv.slice(2);
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});
const options = { connectionString, logger };

// Date.now() has only whole milliseconds, which is too coarse for the time until a start.
const now = () => (performance.timeOrigin + performance.now()) / 1000;

// The twin of recorder.py.
const unwritten = [];
function record(number, due) {
  if (unwritten.length === 0) setTimeout(flush, FLUSH_MS);
  unwritten.push(number, due / 1000, now());
}
function flush() {
  appendFileSync(`${process.env.BENCH_STARTS}/${process.pid}`, new Float64Array(unwritten.splice(0)));
}

// A single named queue mostly moves on at the next poll, so it gets one worker that polls all the time.
const TUNING =
  FLEET.sequences === 1
    ? { concurrentJobs: 1, pollInterval: 1 }
    : { concurrentJobs: CONCURRENCY, localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };

const HANDLERS = {
  plain: (payload, { job }) => record(payload.order_id, job.run_at.getTime()),
  timed: (payload) => record(payload.order_id, Date.now()),
};

function work() {
  return run({
    ...options,
    parsedCronItems: [],
    taskList: { bench: HANDLERS[FLEET.handler] },
    preset: {
      worker: {
        maxPoolSize: CONCURRENCY + 2,
        pollInterval: 50,
        ...TUNING,
      },
    },
  });
}

function submit(utils, { first, dues, keyed }) {
  const jobs = dues.map((due, index) => ({
    identifier: "bench",
    payload: { order_id: first + index, customer: "cus_0123456789", action: "remind", note: "x".repeat(24) },
    runAt: due === null ? undefined : new Date(Math.round(due * 1000)),
    queueName: FLEET.sequences ? `account-${(first + index) % FLEET.sequences}` : undefined,
    jobKey: keyed ? `order-${first + index}` : undefined,
  }));
  return utils.addJobs(jobs);
}

async function produce() {
  const utils = await makeWorkerUtils(options);
  console.log(now());
  for await (const line of createInterface({ input: process.stdin })) {
    const batch = JSON.parse(line);
    const began = now();
    await submit(utils, batch);
    console.log(began);
  }
  await utils.release();
}

await { install: () => runMigrations(options), work, produce }[role]();
