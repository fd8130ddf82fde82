// Metrics day by day, with the reference, targets, incidents, version changes and provisional days marked.

const TIMELINES = [
  { lines: ["recall", "estimated_recall", "weighted_recall"], wide: true, signals: ["recall"] },
  { lines: ["precision"], signals: ["precision"] },
  { lines: ["coverage"], signals: ["coverage"] },
  { lines: ["map", "map_50"], title: "Mean average precision" },
  { lines: ["accuracy", "majority_accuracy"], title: "Accuracy" },
  // Noise alone raises this one, so a short window lies above the reference's pooled value when nothing has changed.
  { lines: ["ece"], fromZero: true, signals: ["calibration"], unpooled: true },
  { lines: ["average_precision"] },
  { lines: ["roc_auc"] },
  { lines: ["prevalence", "mean_score", "flag_rate"], title: "Positives, scores and flags", fromZero: true },
  { lines: ["recall_by_amount"], signals: ["recall_by_amount"] },
  { lines: ["top_k_accuracy"] },
  { lines: ["cost"], fromZero: true },
  { lines: ["n", "n_labeled"], title: "Predictions and labels", fromZero: true, signals: ["no_data", "data_quality"] },
];
const LINE_LOOKS = ["first", "second", "third"];
const lineLook = (name, index) => (name === "estimated_recall" ? "second estimate" : LINE_LOOKS[index]);
const LINE_TITLES = {
  estimated_recall: "Estimated without labels",
  weighted_recall: "Recall over all classes", // as a page calls it: each positive counts alike, whatever its class
  majority_accuracy: "Always the majority",
};
const lineTitle = (name) => LINE_TITLES[name] ?? TITLES[name];
const DAILY_SIGNALS = ["no_data", "data_quality", "coverage"]; // a window would blur the day on which these began

/** A metric's [day, value] on each day shown, or null if it is never defined there. */
function seriesOf(view, name) {
  const find = (unit) =>
    view.section.timelines.find((row) => row.window_days === view.period.window_days && sameUnit(row, unit))?.[name];
  const text = find(view.unit) ?? (["n", "n_labeled", "coverage"].includes(name) ? find(sliceOf(view.unit)) : null);
  const values = text?.split(",") ?? [];
  const start = dayNumber(view.section.first);
  const points = Array.from({ length: view.lastDay - view.firstDay + 1 }, (_, index) => {
    const value = values[view.firstDay + index - start];
    return [view.firstDay + index, value ? Number(value) : null];
  });
  return points.some(([, value]) => value != null) ? points : null;
}

const targetsOn = (view, name) =>
  view.section.targets.filter(
    (target) =>
      target.metric === name &&
      sameUnit({ ...target, segment_value: target.segment_value ?? view.unit.segment_value }, view.unit),
  );

/** Overall, every incident. On a slice or class, the pages about it, its parts or the whole that it is part of. */
const incidentsOn = (view) =>
  view.only ?? (sameUnit(view.unit, OVERALL) ? view.section.incidents : pagesOn(view.section, view.unit));

/** The pages about this very slice and class that are seen in the chart `spec`. */
const ownPages = (view, spec) =>
  view.only ?? pagesOn(view.section, view.unit).filter((alert) => sameUnit(alert, view.unit) && shows(spec, alert));

const targetedMetric = (subject) => subject.split(" ")[0]; // of "recall >= 0.9"

const shows = (spec, { signal, subject }) =>
  signal === "target" ? spec.lines.includes(targetedMetric(subject)) : (spec.signals ?? []).includes(signal);

const pagesOn = (section, unit) =>
  section.alerts.filter(
    (alert) =>
      alert.severity === "page" &&
      (alert.segment == null || unit.segment == null || sameSlice(alert, unit)) &&
      (alert.class == null || unit.class == null || alert.class === unit.class),
  );

function timelineSpecs(view) {
  const { section, unit } = view;
  const charted = TIMELINES.flatMap((spec) => spec.lines);
  const extra = [...new Set(section.targets.map((target) => target.metric))].filter(
    (name) => !charted.includes(name) && targetsOn(view, name).length,
  );
  // A rank is on no scale that a share could be read against, and a top score is no rate of positives.
  const hidden = !section.probabilities || (section.kind !== "binary" && unit.class == null) ? ["mean_score"] : [];
  const abstains = seriesOf(view, "coverage")?.some(([, value]) => (value ?? 1) < 1);
  if (!abstains && !targetsOn(view, "coverage").length) hidden.push("coverage");
  return [...TIMELINES, ...extra.map((name) => ({ lines: [name] }))]
    .map((spec) => ({ ...spec, lines: spec.lines.filter((name) => !hidden.includes(name) && seriesOf(view, name)) }))
    .map((spec) => (spec.wide && !spec.lines.includes("recall") ? { ...spec, lines: [] } : spec))
    .filter((spec) => spec.lines.length || spec.wide);
}

function timelinesPart(view) {
  const { section, period } = view;
  const specs = timelineSpecs(view);
  const shown = (first, last) => dayNumber(first) <= view.lastDay && (last == null || dayNumber(last) >= view.firstDay);
  const marks = legend([
    specs.some(({ lines }) => seriesOf(view, `${lines[0]}_lower`)) && ["band first", "95% interval"],
    view.reference && ["line reference", "Reference"],
    section.reference.days.some((span) => shown(...span)) && ["reference-days", "Reference days"],
    specs.some(({ lines }) => lines.some((name) => targetsOn(view, name).length)) && ["line target", "Target"],
    incidentsOn(view).some((each) => shown(each.started_on, each.resolved_on)) && ["ribbon", "Incident, ▼ when raised"],
    specs.flatMap((spec) => ownPages(view, spec)).some((each) => shown(each.started_on, each.resolved_on)) && [
      "incident-days",
      "Alert on this metric",
    ],
    section.versions.some(({ day }) => shown(day, day)) && ["version", "New model version"],
    section.provisional[period.window_days] && ["provisional-days", "Provisional: labels still arriving"],
  ]);
  const whole = dayNumber(section.last) - dayNumber(section.first) + 1;
  const spans = [28, 90, 366].filter((days) => days * 1.2 < whole).map((days) => [days, `${days} days`]);
  const zoom = (days) => view.choose({ days, from: null, to: null });
  return part(
    "timelines",
    "Day by day",
    period.window_days === 1 ? "Each point is one day." : `Each point pools the ${period.window_days} days up to it.`,
    view.daysNotHere &&
      note(
        "The days that were asked for are not in this page. To chart them, run ",
        el("code", {}, `recallwatch report --to ${view.daysNotHere}`),
      ),
    el(
      "div",
      { class: "toolbar" },
      marks,
      (spans.length > 0 || view.days == null) && choice("days", "Days shown", [...spans, [0, "All"]], view.days, zoom),
    ),
    el(
      "div",
      { class: "grid" },
      specs.map((spec) => timelineCard(view, spec)),
    ),
  );
}

function timelineCard(view, spec, height = spec.wide ? 250 : 170) {
  const [main = "recall"] = spec.lines;
  const keys = spec.lines.map((name, index) => [`line ${lineLook(name, index)}`, lineTitle(name)]);
  const figure = card(
    main,
    (spec.lines.length > 1 && spec.title) || LINE_TITLES[main] || metricTitle(view, main),
    spec.lines.length > 1 && legend(keys),
    spec.lines.length
      ? timeline(view, spec, height)
      : note(lacksLabels(view) ?? "Undefined on these days: no positive label has come."),
  );
  figure.classList.toggle("wide", Boolean(spec.wide));
  return figure;
}

function timeline(view, spec, height) {
  const [main] = spec.lines;
  const lines = spec.lines.map((name) => seriesOf(view, name));
  const [lower, upper] = ["lower", "upper"].map((side) => seriesOf(view, `${main}_${side}`));
  const reference = spec.unpooled || COUNTS.has(main) ? null : view.reference?.[main];
  const limits = spec.lines.flatMap((name) => targetsOn(view, name)).flatMap(limitsOf);
  const young = (view.section.provisional[view.period.window_days] ?? []).map((span) => span.map(dayNumber));
  const isYoung = (day) => young.some(([first, last]) => first <= day && day <= last);
  const across = (marks, value, look) => marks.rule(view.firstDay - 0.5, value, view.lastDay + 0.5, value, look);
  const lineMarks = (marks, points, look) => [
    young.length > 0 &&
      marks.line(
        points.map(([day, at]) => [day, [day - 1, day, day + 1].some(isYoung) ? at : null]),
        `${look} young`,
      ),
    marks.line(
      points.map(([day, at]) => [day, isYoung(day) ? null : at]),
      look,
    ),
  ];
  return plot({
    label: `${metricTitle(view, main)} by day`,
    height: () => height,
    headroom: 6,
    stops: lines[0].map(([x]) => ({ x })),
    x: dayAxis(view.firstDay, view.lastDay),
    y: valueAxis(spec, lines, lower, upper, [reference, ...limits.map(({ value }) => value)]),
    draw: (marks) => [
      backdrop(view, spec, marks),
      lower &&
        marks.band(
          lower.map(([day, at], index) => [day, at, upper[index][1]]),
          "first",
        ),
      reference != null && across(marks, reference, "reference"),
      limits.map(({ value }) => across(marks, value, "target")),
      lines.map((points, index) => lineMarks(marks, points, lineLook(spec.lines[index], index))).reverse(),
    ],
    notes: (marks) => [
      incidentMarks(view, marks, spec.wide || view.only),
      spec.wide && versionLabels(view, marks),
      limits.map(({ value, text }) =>
        svg(
          "text",
          {
            class: "mark target",
            x: marks.box.left + 4,
            y: marks.y(value) + (marks.y(value) < marks.box.bottom - 16 ? 13 : -4),
          },
          text,
        ),
      ),
    ],
    probe(marks, left) {
      const index = Math.floor(((left - marks.box.left) / marks.box.width) * lines[0].length);
      if (!lines[0][index]) return null;
      const [day, value] = lines[0][index];
      const rows = [
        ...spec.lines.map((name, at) => [lineTitle(name), metricText(name, lines[at][index][1])]),
        lower?.[index][1] != null && ["95% interval", interval(lower[index][1], upper[index][1])],
        reference != null && ["Reference", decimal(reference)],
        !COUNTS.has(main) && ["Labels", count(seriesOf(view, "n_labeled")?.[index][1] ?? 0)],
        ...eventsOn(view, day),
      ];
      return { x: day, y: value, title: dayText(day) + (isYoung(day) ? ", provisional" : ""), rows };
    },
  });
}

function limitsOf(target) {
  const over = target.window_days ? ` over ${counted(target.window_days, "day")}` : "";
  return [
    [target.min, "≥"],
    [target.max, "≤"],
  ]
    .filter(([value]) => value != null)
    .map(([value, sign]) => ({ value, text: `target ${sign} ${value}${over}` }));
}

/** Covers the lines and most of the interval, and is never so tight that noise looks like a cliff. */
function valueAxis(spec, lines, lower, upper, levels) {
  const defined = (points) => points.map(([, value]) => value).filter((value) => value != null);
  const quantile = (points, share) => {
    const sorted = defined(points ?? []).sort((a, b) => a - b);
    return sorted[Math.floor(share * (sorted.length - 1))];
  };
  const values = [...lines.flatMap(defined), quantile(lower, 0.1), quantile(upper, 0.9), ...levels].filter(
    (at) => at != null,
  );
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (spec.fromZero) return roundAxis(Math.min(low, 0), high, 4, COUNTS.has(spec.lines[0]) ? 1 : 0);
  const padding = Math.max((0.1 * Math.abs(high) - (high - low)) / 2, 0.02 * (high - low));
  [low, high] = [low >= 0 ? Math.max(low - padding, 0) : low, high <= 1 ? Math.min(high + padding, 1) : high + padding];
  return roundAxis(low, high, spec.wide ? 5 : 4);
}

function backdrop(view, spec, marks) {
  const { section } = view;
  const { top, bottom } = marks.box;
  return [
    section.reference.days.map((span) => daySpan(view, marks, ...span, "reference-days")),
    svg(
      "g",
      { class: "incident-days" },
      ownPages(view, spec).map((each) => daySpan(view, marks, each.started_on, each.resolved_on)),
    ),
    (section.provisional[view.period.window_days] ?? []).map((span) =>
      daySpan(view, marks, ...span, "provisional-days"),
    ),
    versionsShown(view)
      .map(({ day }) => marks.x(dayNumber(day)))
      .map((at) => svg("line", { class: "line version", x1: at, x2: at, y1: top, y2: bottom })),
  ];
}

/** The part of a run of days that is shown. One with no last day goes on. */
function daySpan({ firstDay, lastDay }, marks, first, last, look) {
  const [from, to] = [Math.max(dayNumber(first), firstDay), Math.min(last ? dayNumber(last) : lastDay, lastDay)];
  return from <= to && marks.span(from - 0.5, to + 0.5, look);
}

const versionsShown = ({ section, firstDay, lastDay }) =>
  section.versions.filter(({ day }) => dayNumber(day) >= firstDay && dayNumber(day) <= lastDay);

function incidentMarks(view, marks, withRaised) {
  const top = marks.box.top - 4;
  return incidentsOn(view).map((each) => {
    const ribbon = daySpan(view, marks, each.started_on, each.resolved_on, "ribbon");
    const raised = dayNumber(each.opened_on);
    const isShown = withRaised && raised >= view.firstDay && raised <= view.lastDay;
    return [
      ribbon && build(ribbon, { y: top, height: 3 }, []),
      isShown && svg("path", { class: "raised", d: `M${point(marks.x(raised), top)}l-4,-8h8Z` }),
    ];
  });
}

/** From the newest back, each label that has room. The others are in the tooltip. */
function versionLabels(view, marks) {
  let free = marks.box.right;
  return versionsShown(view)
    .reverse()
    .map(({ day, version, shadow }) => {
      const name = valueText(version);
      const words = (name.length > 18 ? `${name.slice(0, 17)}…` : name) + (shadow ? " (shadow)" : "");
      const [at, width] = [marks.x(dayNumber(day)), words.length * LETTER_WIDTH + 8];
      const start = at + width <= free ? at : at <= free && at - width >= marks.box.left ? at - width : null;
      if (start == null) return null;
      free = start;
      return svg("text", { class: "mark version", x: start + 4, y: marks.box.top + 11 }, words);
    });
}

function eventsOn({ section, unit }, day) {
  const during = pagesOn(section, unit).filter(
    (alert) => dayNumber(alert.started_on) <= day && (!alert.resolved_on || day <= dayNumber(alert.resolved_on)),
  );
  const versions = section.versions.filter((each) => Math.abs(dayNumber(each.day) - day) <= 1);
  return [
    ...versions.slice(0, 3).map((each) => [`New version on ${dayText(each.day, false)}`, valueText(each.version)]),
    ...during.slice(0, 3).map((alert) => [`Alert: ${signalText(alert)}`, unitText(alert)]),
    during.length > 3 && ["More alerts", count(during.length - 3)],
  ];
}

/** The one chart that shows an alert best, for the top of the page. */
function glance(section, unit, { signal, subject, since, raised }) {
  const days = Math.max(dayNumber(section.last) - dayNumber(since) + 60, 90);
  const view = {
    ...viewOf(section, { unit, days, window: DAILY_SIGNALS.includes(signal) ? 1 : null }),
    only: [{ started_on: since, opened_on: raised }],
  };
  const chosen = timelineSpecs(view).find((spec) => shows(spec, { signal, subject }));
  if (!chosen?.lines.length) return null;
  const quoted = signal === "target" ? targetedMetric(subject) : "weighted_recall";
  const isOfRecall = chosen.lines.includes("recall");
  const lines = isOfRecall ? [chosen.lines.includes(quoted) ? quoted : "recall"] : chosen.lines;
  const figure = timelineCard(view, { ...chosen, lines, wide: false }, 160);
  figure.className = "";
  figure.firstChild.append(el("span", { class: "note" }, ` · ${view.period.window_days}-day window`));
  return figure;
}
