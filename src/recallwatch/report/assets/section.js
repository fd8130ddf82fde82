// One monitor or evaluation: the switches, the headline figures, and the order of the parts.

const SHORT_TITLES = { ece: "Calibration error", map: "mAP" };

function metricTitle({ section, unit }, name) {
  if (section.kind === "binary" || unit.class != null || name === "coverage") return TITLES[name];
  if (section.kind === "multiclass" && CATALOG.topClass.includes(name)) return `${TITLES[name]}, top class`;
  if (section.kind === "multilabel" && name === "accuracy") return "Every tag right";
  const macro = section.kind === "multilabel" ? CATALOG.macroOfTags : CATALOG.macro;
  return macro.includes(name) ? `${TITLES[name]}, macro` : TITLES[name];
}

const DAYS_AROUND = 14; // an incident whose days are asked for
const TYPING_MS = 1000; // the pause that starts a new word in a menu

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

let typed = { text: "", at: -Infinity, menu: null };

/** Each choice draws the menu anew, which would cut short the browser's own search. This one finds a slice's value too. */
function typeAhead(event, options, choose) {
  const goesOn = typed.menu === event.target.id && event.timeStamp - typed.at < TYPING_MS;
  if (event.key.length > 1 || event.ctrlKey || event.metaKey || event.altKey || (event.key === " " && !goesOn)) return;
  event.preventDefault();
  const text = (goesOn ? typed.text : "") + event.key.toLowerCase();
  const begins = (words) => words.toLowerCase().startsWith(text);
  const valueOf = ([, words, group]) => (group == null ? words : words.slice(`${group} = `.length));
  const found = options.find((each) => begins(valueOf(each))) ?? options.find(([, words]) => begins(words));
  const hasChosen = goesOn && typed.hasChosen;
  if (found) choose(found[0], hasChosen);
  // Drawing takes time, which is no pause in the typing.
  typed = { text, at: performance.now(), menu: event.target.id, hasChosen: hasChosen || Boolean(found) };
}

/** `options` are [value, text, group]. A `remark` is the last entry, and cannot be chosen. */
function menu(id, label, options, chosen, choose, remark) {
  const option = ([value, text]) => el("option", { value, selected: value === chosen }, text);
  const groups = [...new Set(options.map(([, , group]) => group))].map((group) => {
    const members = options.filter((each) => each[2] === group).map(option);
    return group == null ? members : el("optgroup", { label: group }, members);
  });
  const events = { change: (event) => choose(event.target.value), keydown: (event) => typeAhead(event, options, choose) };
  const isListed = options.some(([value]) => value === chosen);
  const last = remark && el("option", { disabled: true, selected: !isListed }, remark);
  return el("label", {}, el("span", {}, label), el("select", { id, ...events }, groups, last || null));
}

function switches(view) {
  const { section, unit, period, periods, choose } = view;
  const byText = (a, b) => a[1].localeCompare(b[1], "en", { numeric: true });
  // A change of slice keeps the class where that is charted.
  const inSlice = (slice) => section.units.find((each) => sameUnit(each, { ...slice, class: unit.class })) ?? slice;
  const slices = section.units.filter((each) => each.segment != null && each.class == null);
  const sliceOptions = slices.map((slice) => [unitKey(inSlice(slice)), sliceText(slice), slice.segment]).sort(byText);
  const classes = section.units.filter((each) => each.class != null && sameSlice(each, unit));
  const classOptions = classes.map((each) => [unitKey(each), each.class]).sort(byText);
  const lengths = [...new Set(section.periods.map((each) => each.window_days).filter(Boolean))];
  const labelled = (label, control) => el("div", {}, el("span", {}, label), control);
  const pick = (key, corrects) => choose({ unit: key }, corrects);
  const others = (total, listed) => total > listed.length && `${count(total - listed.length)} more, not charted`;
  const slicesHere = section.rows.find((row) => row.segment != null && row.class == null)?.out_of;
  const everySlice = [[unitKey(inSlice(OVERALL)), sliceText(OVERALL)], ...sliceOptions];
  const everyClass = [[unitKey(sliceOf(unit)), "All classes"], ...classOptions];
  const chosen = unitKey(view.uncharted ?? unit);
  const kinds = periods.map(({ kind }) => [kind, kind === "final" ? "Final" : "Newest"]);
  return [
    slices.length > 0 && menu("slice", "Slice", everySlice, chosen, pick, others(section.n_slices ?? slicesHere, slices)),
    classes.length > 0 && menu("class", "Class", everyClass, chosen, pick, others(classRows(view)[0]?.out_of, classes)),
    lengths.length > 1 &&
      labelled(
        "Window",
        choice(
          "window",
          "Window",
          lengths.map((days) => [days, counted(days, "day")]),
          period.window_days,
          (days) => choose({ window: days }),
        ),
      ),
    periods.length > 1 &&
      labelled(
        "Figures",
        choice("period", "Figures", kinds, period.kind, (kind) => choose({ period: kind })),
      ),
  ];
}

const periodText = ({ period, unit }) =>
  `${unitText(unit)}, ${spanText(period.first, period.last)}${period.kind === "provisional" ? ", provisional" : ""}.`;

function context({ section, period, periods }) {
  const pooled = section.periods.find((each) => each.kind === "reference");
  const { usable, complete, source } = section.reference;
  const growing = !usable ? ", too few to judge drift by" : complete ? "" : " so far";
  return note(
    el("b", {}, spanText(period.first, period.last)),
    ` (${section.timezone})`,
    period.kind === "provisional"
      ? [" ", tag("provisional", "warn"), " Labels are still arriving, so these figures will move. "]
      : periods.length > 1
        ? ", the last final window. "
        : ". ",
    pooled
      ? `The ${source} reference is ${counted(pooled.n_days, "day")} from ${spanText(pooled.first, pooled.last)}${growing}. `
      : usable
        ? "The reference's days still wait for labels, so its figures are not shown. "
        : "There is no reference yet. ",
    section.is_silent && el("b", {}, `There are no predictions after ${dayText(section.until)}.`),
  );
}

const LABEL_BASES = {
  reweighted: "Labels are no fair sample here. Each stands for the rows like it, and counts are estimates for all rows.",
  weighted: "Each label stands for as many rows as its weight says, and counts are estimates for all rows.",
  incomplete: "No label stands for some of these rows, so the figures that need them are empty.",
};

function whyUndefined(view, name) {
  if (view.now.label_basis === "incomplete") return "needs more labels";
  if (name === "recall") return "no positive label";
  return awaitsNegatives(view) ? "needs a final window" : "nothing labelled is flagged";
}

function tiles(view) {
  const { section, unit, now, reference } = view;
  if (!now) return el("div", { class: "card" }, note("There are no predictions here in this window."));
  const open = (section.alerts ?? []).filter((alert) => !alert.resolved_on && sameUnit(alert, unit));
  const isPaging = (name) => open.some((alert) => alert.signal === (name === "ece" ? "calibration" : name));
  const tile = (name, title, value, ...remarks) => {
    const paging = isPaging(name);
    const lines = remarks.filter(Boolean).map((remark) => el("span", {}, remark));
    return el(
      "div",
      { class: `card tile ${paging ? "bad" : ""}`, "data-metric": name },
      el("span", {}, title),
      el("b", {}, value),
      lines,
    );
  };
  const others =
    section.kind === "detection"
      ? ["map", "map_50"]
      : [unit.class == null && section.kind === "multiclass" && "accuracy"];
  others.unshift("recall_by_amount", "top_k_accuracy");
  if ((now.coverage ?? 1) < 1) others.unshift("coverage");
  const defined = [...others, "average_precision", "ece", "roc_auc", "f1", "mcc"].filter((name) => now[name] != null);
  const metrics = ["recall", "precision", ...defined.slice(0, 3)].map((name) =>
    tile(
      name,
      SHORT_TITLES[name] ?? metricTitle(view, name).replace("Average precision,", "AP,"),
      decimal(now[name]),
      minus(now[name], reference?.[name]) != null &&
        `${change(now[name], reference[name])} from ${decimal(reference[name])}`,
      now[`${name}_lower`] != null && `95%: ${interval(now[`${name}_lower`], now[`${name}_upper`])}`,
      isPaging(name) && "an alert is open",
      name === "ece" &&
        !section.alerts?.some((alert) => !alert.resolved_on && alert.signal === "calibration") &&
        now.ece > (reference?.ece ?? 1) &&
        now.n_labeled < reference.n_labeled &&
        "rises with fewer labels",
      now[name] == null && whyUndefined(view, name),
      name === "accuracy" && `majority: ${decimal(now.majority_accuracy)}`,
    ),
  );
  const isCounted = !section.weighted && !(now.label_basis in LABEL_BASES);
  const positives = now.tp != null && isCounted && `${count(now.tp + now.fn)} positive`;
  const labels =
    section.kind === "detection"
      ? tile("n_labeled", "Annotated objects", count(now.tp + now.fn), counted(now.n, "detection"))
      : tile("n_labeled", "Labels", count(now.n_labeled), `of ${counted(now.n, "prediction")}`, positives);
  return el("div", { class: "tiles" }, metrics, labels);
}

function reviewersCard({ section }) {
  const { reviewers } = section;
  if (!reviewers) return null;
  const rows = [
    ["Rows with several reviewers", count(reviewers.n_cross_checked)],
    ["Disputed", count(reviewers.n_disputed)],
    ["Tied, and so unlabelled", count(reviewers.n_tied)],
    ["Two reviewers agree", percent(reviewers.agreement)],
    ["Krippendorff's alpha (0 is chance)", decimal(reviewers.alpha)],
    ["A reviewer agrees with the others' majority", percent(reviewers.reviewer_accuracy)],
    ["The model agrees with that majority", percent(reviewers.model_accuracy)],
  ];
  const columns = [
    { title: "Measure", value: ([title]) => title },
    { title: "Value", look: "number", value: ([, value]) => value },
  ];
  const days = section.first ? `, ${spanText(section.first, section.last)}` : "";
  return card("reviewers", "Reviewers", table(rows, columns, { look: "tight" }), note(`Of all predictions${days}.`));
}

/** Says so, and shows no other slice's figures under its link. */
function unchartedBody(view) {
  const { section, uncharted: unit } = view;
  const quoted = (text) => (/^[\w=.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  const command = [
    "recallwatch report",
    unit.segment != null && `--slice ${quoted(`${unit.segment}=${unit.segment_value ?? "NULL"}`)}`,
    unit.class != null && `--class ${quoted(String(unit.class))}`,
  ];
  const cure = "timelines" in section ? [" To chart it, run ", el("code", {}, command.filter(Boolean).join(" "))] : [];
  const back = unitLink(view, OVERALL, "See all predictions");
  const why = ["This page has no charts for it: it is not among the worst, or it has no rows on these days.", cure];
  return [part("figures", unitText(unit), why, note(back)), slicesPart(view), classesPart(view)];
}

function sectionBody(view) {
  if (view.uncharted) return unchartedBody(view);
  const isMonitor = "timelines" in view.section;
  const decisions = el("div", { class: "grid halves" }, matrixPart(view), figuresCard(view), reviewersCard(view));
  return [
    el(
      "section",
      { id: "figures" },
      el("h2", {}, [isMonitor && view.section.name, unitText(view.unit)].filter(Boolean).join(" · ")),
      isMonitor && context(view),
      tiles(view),
      view.now?.label_basis in LABEL_BASES && note(LABEL_BASES[view.now.label_basis]),
    ),
    isMonitor && timelinesPart(view),
    slicesPart(view),
    classesPart(view),
    isMonitor && inputsPart(view),
    curvesPart(view),
    part("decisions", "Decisions", isMonitor && periodText(view), decisions),
    isMonitor && [alertsPart(view), daysPart(view)],
  ];
}
