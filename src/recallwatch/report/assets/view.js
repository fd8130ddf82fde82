// A view is a section as the reader has chosen to see it: one slice, class and period. Every part is drawn from one.

const DAYS_AROUND = 14; // an incident whose days are asked for

const LABEL_BASES = {
  reweighted: "Labels are no fair sample here. Each stands for the rows like it, and counts are estimates for all rows.",
  weighted: "Each label stands for as many rows as its weight says, and counts are estimates for all rows.",
  incomplete: "No label stands for some of these rows, so the figures that need them are empty.",
};

/** Otherwise it is an evaluation, which has one period, no days and no reference. */
const isMonitor = (section) => "timelines" in section;

const rowFor = (frame, period, unit) => frame.find((row) => row.period === period && sameUnit(row, unit));

/** The slice and class that an address names, whether or not the page has it. */
function unitNamed(key) {
  try {
    const [segment, value, name] = JSON.parse(key);
    return segment == null && name == null ? null : { segment, segment_value: value, class: name };
  } catch {
    return null;
  }
}

/** The first and last day to chart, and `days`: how many were chosen, 0 for all, or null for an incident's. */
function daysOf(section, choices) {
  const [first, last] = [dayNumber(section.first), dayNumber(section.last)];
  const [from, to] = [dayNumber(choices.from), dayNumber(choices.to)];
  if (from <= to && to >= first && from <= last)
    return { days: null, firstDay: Math.max(from - DAYS_AROUND, first), lastDay: Math.min(to + DAYS_AROUND, last) };
  const wanted = Number(choices.days);
  const days = Number.isInteger(wanted) && wanted > 0 && wanted <= last - first ? wanted : 0;
  return { days, firstDay: days ? last - days + 1 : first, lastDay: last, daysNotHere: from <= to && choices.to };
}

/** What is to be shown. A window that the section does not have falls back to its default. */
function viewOf(section, choices, choose) {
  const charted = section.units.find((each) => unitKey(each) === choices.unit);
  const unit = charted ?? OVERALL;
  const opening = section.periods.find((period) => period.key === section.opening) ?? section.periods[0];
  const windows = section.periods.filter((period) => period.kind !== "reference");
  const narrowed = (found, test) => (found.some(test) ? found.filter(test) : found);
  // A new slice may have no rows in the window that the page opens on, so one that has them is preferred.
  const [period] = [
    (each) => each.window_days === Number(choices.window),
    (each) => each.kind === choices.period,
    (each) => rowFor(section.figures, each.key, unit),
    (each) => each.window_days === opening.window_days,
    (each) => each.kind === opening.kind,
    (each) => each.window_days > opening.window_days,
  ].reduce(narrowed, windows);
  const periods = windows.filter((each) => each.window_days === period.window_days);
  const [now, reference] = [period.key, "reference"].map((key) => rowFor(section.figures, key, unit));
  const uncharted = charted ? null : unitNamed(choices.unit);
  return { section, unit, uncharted, period, periods, now, reference, ...daysOf(section, choices), choose };
}

const classRows = ({ section, period, unit }) =>
  section.rows.filter((row) => row.period === period.key && row.class != null && sameSlice(row, unit));

const awaitsNegatives = ({ section, period }) =>
  section.waits_for_negatives && period.kind === "provisional"
    ? "No label means a negative only once a day is final, so this needs a final window."
    : null;

const lacksLabels = ({ now }) =>
  now?.label_basis === "incomplete" ? "No label stands for some of this window's rows, so this cannot be drawn." : null;

function metricTitle({ section, unit }, name) {
  if (section.kind === "binary" || unit.class != null || name === "coverage") return TITLES[name];
  if (section.kind === "multiclass" && CATALOG.topClass.includes(name)) return `${TITLES[name]}, top class`;
  if (section.kind === "multilabel" && name === "accuracy") return "Every tag right";
  const macro = section.kind === "multilabel" ? CATALOG.macroOfTags : CATALOG.macro;
  return macro.includes(name) ? `${TITLES[name]}, macro` : TITLES[name];
}

const periodText = ({ period, unit }) =>
  `${unitText(unit)}, ${spanText(period.first, period.last)}${period.kind === "provisional" ? ", provisional" : ""}.`;
