// The dashboard's addresses. They lie after the "#", since the paths before it are the API's.

import { queryString } from "./api.js";

/** `address("jobs", id)`, with a query last if there is one. It can only lead within the dashboard. */
export function address(...parts) {
  const query = typeof parts.at(-1) === "object" ? parts.pop() : {};
  return `#/${parts.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

export function go(...parts) {
  const wanted = address(...parts);
  if (wanted === location.hash) dispatchEvent(new Event("changed"));
  else location.hash = wanted;
}

/** An `id` is a UUID or a queue's name. Other text could name another route of the API, so it gives null. */
export function current() {
  const found = /^(?:#\/?([a-z]*)(?:\/([\w-]+))?(?:\?(.*))?)?$/.exec(location.hash);
  if (!found) return null;
  const [, section = "", id, query] = found;
  return { section, id, query: Object.fromEntries(new URLSearchParams(query)) };
}
