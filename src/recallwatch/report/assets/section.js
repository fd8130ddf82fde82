// One monitor or evaluation: the headline figures, and the order of the parts.

const SHORT_TITLES = { ece: "Calibration error", map: "mAP" };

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
  const cure = isMonitor(section) ? [" To chart it, run ", el("code", {}, command.filter(Boolean).join(" "))] : [];
  const back = unitLink(view, OVERALL, "See all predictions");
  const why = ["This page has no charts for it: it is not among the worst, or it has no rows on these days.", cure];
  return [part("figures", unitText(unit), why, note(back)), slicesPart(view), classesPart(view)];
}

function sectionBody(view) {
  if (view.uncharted) return unchartedBody(view);
  const ofMonitor = isMonitor(view.section);
  const decisions = el("div", { class: "grid halves" }, matrixPart(view), figuresCard(view), reviewersCard(view));
  return [
    el(
      "section",
      { id: "figures" },
      el("h2", {}, [ofMonitor && view.section.name, unitText(view.unit)].filter(Boolean).join(" · ")),
      ofMonitor && context(view),
      tiles(view),
      view.now?.label_basis in LABEL_BASES && note(LABEL_BASES[view.now.label_basis]),
    ),
    ofMonitor && timelinesPart(view),
    slicesPart(view),
    classesPart(view),
    ofMonitor && inputsPart(view),
    curvesPart(view),
    part("decisions", "Decisions", ofMonitor && periodText(view), decisions),
    ofMonitor && [alertsPart(view), daysPart(view)],
  ];
}
