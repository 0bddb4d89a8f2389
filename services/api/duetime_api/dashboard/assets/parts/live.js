// A part of a page that loads its data, and keeps it fresh at little cost to the installation.

import { el, patch } from "../dom.js";
import { clock, now } from "../format.js";
import { failure, loading, notice } from "./layout.js";

// However costly an answer is, a tab spends at most a twentieth of its time waiting for the next.
const REST_PER_TIME_SPENT = 20;
const LONGEST_REST = 60_000;

/**
 * Shows `view(await load())`, and again every `every` seconds for as long as it is on a page that can be seen.
 * With `steady`, rows do not move while the pointer or the keyboard is on them.
 */
export function live({ load, view, every, steady = false }) {
  const region = el("div.live", { "aria-busy": "true" }, loading());
  const mounted = new AbortController();
  let shown, timer, latest;

  async function refresh() {
    clearTimeout(timer);
    const turn = (latest = { began: performance.now() });
    const outcome = await load().then(
      (data) => ({ data, at: now() }),
      (problem) => ({ problem }),
    );
    if (turn !== latest || !region.isConnected) return;
    const rest = Math.min((performance.now() - turn.began) * REST_PER_TIME_SPENT, LONGEST_REST);
    timer = setTimeout(poll, outcome.problem ? every * 1000 : Math.max(every * 1000, rest));
    draw(outcome);
  }

  function poll() {
    if (!region.isConnected) mounted.abort();
    else if (document.hidden) return;
    else if (steady && region.querySelector("tbody:is(:hover, :focus-within)")) timer = setTimeout(poll, 500);
    else refresh();
  }

  function draw({ problem, ...loaded }) {
    if (!problem) shown = loaded;
    else if (problem.status === 404) shown = null;
    const warning = problem && shown && notice("bad", `${problem.message} This is from ${clock(shown.at, true)}.`);
    patch(region, shown ? [warning, view(shown.data)] : failure(problem, refresh));
    region.removeAttribute("aria-busy");
  }

  const wake = (andThen) => () => {
    clearTimeout(timer);
    if (region.isConnected) andThen();
    else mounted.abort();
  };
  addEventListener("changed", wake(refresh), { signal: mounted.signal });
  document.addEventListener("visibilitychange", wake(poll), { signal: mounted.signal });
  addEventListener("hashchange", () => region.isConnected || mounted.abort(), { signal: mounted.signal });
  refresh();
  return region;
}
