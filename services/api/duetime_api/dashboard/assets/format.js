// Numbers, lengths of time and instants, in words.

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
const TOLERATED_SKEW = 3000;

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const formats = new Map();
let skew = 0;

/** "3m ago" counts from the server's clock, if this machine's is wrong. */
export function followClock(dateHeader) {
  const difference = Date.parse(dateHeader) - Date.now();
  skew = Math.abs(difference) > TOLERATED_SKEW ? difference : 0;
}

export const now = () => Date.now() + skew;
export const count = (number, capped = false) => whole.format(number) + (capped && number ? "+" : "");
export const compact = (number) => short.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

/** In its two largest units: "240ms", "3.2s", "4m 10s", "2d 3h". */
export function duration(seconds) {
  if (seconds === 0) return "0s";
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(seconds < 0.01 ? 2 : 3))}ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const rounded = Math.round(seconds);
  const at = UNITS.findIndex(([, size]) => rounded >= size);
  const [[unit, size], [nextUnit, nextSize] = UNITS[at]] = UNITS.slice(at);
  const rest = Math.floor((rounded % size) / nextSize);
  return `${Math.floor(rounded / size)}${unit}${rest ? ` ${rest}${nextUnit}` : ""}`;
}

export function relative(time) {
  const seconds = Math.round(secondsBetween(now(), time));
  if (seconds === 0) return "now";
  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}

/** The time of day, in the reader's zone. */
export const clock = (time, withSeconds = false) =>
  new Date(time).toLocaleTimeString("en-GB", { timeStyle: withSeconds ? "medium" : "short" });

/** In the reader's zone, unless one is given. One that the browser does not know gives UTC. */
export function instant(time, timeZone, { brief = false } = {}) {
  const day = { day: "numeric", month: "short", ...(!brief && { weekday: "short", year: "numeric" }) };
  const options = { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
  const key = `${timeZone} ${brief}`;
  try {
    // Making a format costs far more than using one, and a page of strips uses hundreds.
    if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-GB", { ...options, timeZone }));
  } catch {
    return instant(time, "UTC", { brief });
  }
  return formats.get(key).format(new Date(time));
}
