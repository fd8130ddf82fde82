// How numbers, days, slices and classes are written.

const CATALOG = readData(document.getElementById("catalog"));
const TITLES = CATALOG.titles;
const UNDEFINED = "–";
const ROUNDING_ERROR = 1e-12;
const DAY_MS = 86400000;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const COUNTS = new Set([...CATALOG.counts, "positives"]);

const count = (value) =>
  value == null ? UNDEFINED : value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 10 ? 1 : 0 });
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function decimal(value) {
  if (value == null) return UNDEFINED;
  const size = Math.abs(value);
  if (size >= 100) return count(value);
  return size > 1
    ? value.toPrecision(3)
    : size > ROUNDING_ERROR && size < 0.01
      ? value.toPrecision(2)
      : value.toFixed(3);
}

/** Never rounds to 0% or 100% what is not. */
function percent(share) {
  if (share == null) return UNDEFINED;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${(share * 100).toFixed(share === 0 || share === 1 ? 0 : 1)}%`;
}

function change(now, before) {
  if (now == null || before == null) return UNDEFINED;
  const difference = Math.abs(now - before);
  const size =
    difference >= 1
      ? decimal(difference)
      : difference.toFixed(Math.max(Math.abs(now), Math.abs(before)) < 0.01 ? 4 : 3);
  return /[1-9]/.test(size) ? (now < before ? "−" : "+") + size : size;
}

const minus = (now, before) => (now == null || before == null ? null : now - before);
const metricText = (name, value) => (COUNTS.has(name) ? count(value) : decimal(value));
const interval = (lower, upper) => (lower == null ? null : `${decimal(lower)} to ${decimal(upper)}`);

// Days are counted from 1970 in UTC, so that the reader's time zone moves none.
const dayNumber = (iso) => Date.parse(iso) / DAY_MS;
const dateOf = (day) => new Date(day * DAY_MS);
const sinceMonday = (day) => day + 3; // day 0 was a Thursday

function dayText(day, withYear = true) {
  const date = dateOf(typeof day === "string" ? dayNumber(day) : day);
  return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}${withYear ? ` ${date.getUTCFullYear()}` : ""}`;
}

const spanText = (first, last) =>
  first === last ? dayText(last) : `${dayText(first, first.slice(0, 4) !== last.slice(0, 4))} to ${dayText(last)}`;

// A unit is a slice and a class. Null stands for overall, and for the headline.
const OVERALL = { segment: null, segment_value: null, class: null };
const unitKey = (unit) => JSON.stringify([unit.segment ?? null, unit.segment_value ?? null, unit.class ?? null]);
const sliceOf = (unit) => ({ segment: unit.segment, segment_value: unit.segment_value, class: null });
const sameUnit = (a, b) => sameSlice(a, b) && (a.class ?? null) === (b.class ?? null);
const sameSlice = (a, b) =>
  (a.segment ?? null) === (b.segment ?? null) && (a.segment_value ?? null) === (b.segment_value ?? null);
const valueText = (value) => (value == null ? "NULL" : value === "" ? "(empty)" : value);
const sliceText = (unit) =>
  unit.segment == null ? "All predictions" : `${unit.segment} = ${valueText(unit.segment_value)}`;
const unitText = (unit) =>
  unit.class == null
    ? sliceText(unit)
    : `${unit.segment == null ? "Class" : `${sliceText(unit)}, class`} ${unit.class}`;
const signalText = (alert) => alert.signal.replaceAll("_", " ");
