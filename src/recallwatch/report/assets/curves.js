// The reliability diagram and the ROC and precision-recall curves, current over reference.

const CLASS_LOOKS = ["first", "second", "third", "fourth", "fifth"];
const RARE = 0.1;
const squarish = (width) => Math.min(Math.max(width * 0.86, 230), 330);
const unitAxis = (title) => ({ ...roundAxis(0, 1, 5), title });

function curvesPart(view) {
  const { section } = view;
  const cards = [
    section.probabilities && reliabilityCard(view),
    section.kind !== "detection" && curveCard(view, "roc", "ROC curve", "fpr", "recall", "roc_auc"),
    curveCard(view, "precision-recall", "Precision and recall", "recall", "precision", "average_precision"),
  ].filter(Boolean);
  const uncurved =
    view.now?.recall == null &&
    note(lacksLabels(view) ?? "With no positive label in this window, there are no curves.");
  if (cards.length)
    return part(
      "curves",
      "Scores",
      isMonitor(section) && periodText(view),
      el("div", { class: "grid squares" }, cards),
      uncurved,
    );
  if (!section.curves.length && !section.reliability.length) return null;
  const ofClasses = section.curves.some((curve) => curve.class != null)
    ? view.unit.class == null
      ? "Choose a class to see its curves."
      : "This class has no labelled scores here."
    : "A class has curves only where the model gives a score for each class.";
  const why =
    awaitsNegatives(view) ??
    lacksLabels(view) ??
    (section.kind !== "binary" && view.now?.n_labeled ? ofClasses : "This window has no labelled scores.");
  return part("curves", "Scores", why);
}

function reliabilityCard(view) {
  const { section, unit, period } = view;
  const [now, before] = [period.key, "reference"].map((key) =>
    unpack(rowFor(section.reliability, key, unit), "mean_score", "positive_rate", "lower", "upper", "n").map((bin) => ({
      ...bin,
      x: bin.mean_score,
      y: bin.positive_rate,
    })),
  );
  if (!now.length) return null;
  const isTopClass = section.kind === "multiclass" && unit.class == null;
  const isRare = (view.now?.prevalence ?? 1) < RARE;
  const rootTicks = [0, 0.01, 0.1, 0.25, 0.5, 1].map((at) => [at, String(at)]);
  const axis = (title) =>
    isRare
      ? { domain: [0, 1], bend: Math.sqrt, ticks: () => rootTicks, title: `${title} (root scale)` }
      : unitAxis(title);
  const most = Math.max(...now.map((bin) => bin.n));
  // A line through bins of a few labels would draw noise.
  const joined = (bins) => bins.filter((bin) => bin.n >= 10).map((bin) => [bin.x, bin.y]);
  const outcome = isTopClass ? "Share correct" : "Share positive";
  const chart = plot({
    label: "Reliability diagram",
    height: squarish,
    x: axis(isTopClass ? "Top score" : "Score"),
    y: axis(outcome),
    stops: now,
    draw: (marks) => [
      marks.rule(0, 0, 1, 1, "guide"),
      marks.line(joined(before), "reference"),
      now.map((bin) => marks.rule(bin.x, bin.lower, bin.x, bin.upper, "first whisker")),
      marks.line(joined(now), "first"),
      now.map((bin) => marks.dot(bin.x, bin.y, 2 + 3 * Math.sqrt(bin.n / most), "first")),
    ],
    probe(...pointer) {
      const bin = nearest(now, ...pointer);
      const rows = [
        [outcome, decimal(bin.y)],
        ["95% interval", interval(bin.lower, bin.upper)],
        ["Labels", count(bin.n)],
      ];
      return { ...bin, title: `Scores near ${decimal(bin.x)}`, rows };
    },
  });
  return card(
    "reliability",
    "Reliability",
    comparedLegend(view, "ece", "ECE", before.length),
    chart,
    note("On the diagonal, a score means what it says. Below it, scores are too high."),
  );
}

function comparedLegend(view, metric, name, hasReference) {
  const entry = (label, value) => (value == null ? label : `${label}${label && ", "}${name} ${decimal(value)}`);
  return legend([
    ["line first", entry(isMonitor(view.section) ? "Now" : "", view.now?.[metric])],
    hasReference > 0 && ["line reference", entry("Reference", view.reference?.[metric])],
  ]);
}

/** A headline over classes has no curve of its own, so it shows those of its weakest classes. */
function curveCard(view, name, title, across, up, area) {
  const { section, unit, period } = view;
  const ofClasses = section.kind !== "binary" && unit.class == null;
  const pointsOf = (key, of) =>
    unpack(rowFor(section.curves, key, of), "score", "recall", "fpr", "precision")
      .map((each) => ({ ...each, x: each[across], y: each[up], class: of.class }))
      .filter((each) => each.x != null && each.y != null);
  const classes = classRows(view);
  const lines = (ofClasses ? classes : [unit])
    .map((of) => ({ of, now: pointsOf(period.key, of), before: pointsOf("reference", of) }))
    .filter(({ now }) => now.length)
    .slice(0, CLASS_LOOKS.length);
  if (!lines.length) return null;
  const path = (points) => [...(name === "roc" && points.length ? [[0, 0]] : []), ...points.map(({ x, y }) => [x, y])];
  const decision = (figures, look, marks) =>
    figures?.[across] != null && figures[up] != null && marks.dot(figures[across], figures[up], 4.5, look);
  const chance = view.now?.prevalence;
  const chart = plot({
    label: title,
    height: squarish,
    x: unitAxis(TITLES[across]),
    y: unitAxis(TITLES[up]),
    stops: lines.flatMap(({ now }) => now),
    draw: (marks) => [
      name === "roc" ? marks.rule(0, 0, 1, 1, "guide") : chance != null && marks.rule(0, chance, 1, chance, "guide"),
      lines.map(({ before }, index) => marks.line(path(before), `reference ${ofClasses ? CLASS_LOOKS[index] : ""}`)),
      lines.map(({ now }, index) => marks.line(path(now), CLASS_LOOKS[index])),
      !ofClasses && decision(view.reference, "reference", marks),
      lines.map(({ of }, index) => decision(rowFor(section.figures, period.key, of), CLASS_LOOKS[index], marks)),
    ],
    probe(...pointer) {
      const found = nearest(
        lines.flatMap(({ now }) => now),
        ...pointer,
      );
      const shown = ["recall", "precision", "fpr"].filter((metric) => found[metric] != null);
      const rows = [
        ofClasses && ["Class", found.class],
        ...shown.map((metric) => [TITLES[metric], decimal(found[metric])]),
      ];
      return { ...found, title: `Threshold ${found.score}`, rows };
    },
  });
  const hasReference = lines.some(({ before }) => before.length);
  const keys = ofClasses
    ? legend([
        ...lines.map(({ of }, index) => [`line ${CLASS_LOOKS[index]}`, of.class]),
        hasReference && ["line reference", "Reference"],
      ])
    : comparedLegend(view, area, name === "roc" ? "AUC" : "AP", hasReference);
  const which =
    ofClasses && lines.length < classes[0].out_of ? `${lines.length} of ${count(classes[0].out_of)} classes. ` : "";
  return card(name, title, keys, chart, note(`${which}A dot marks the decisions that were made.`));
}
