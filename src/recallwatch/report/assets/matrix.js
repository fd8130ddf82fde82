// Confusion matrices. Each row is shaded by its own shares, so a rare class reads as clearly as a common one.

const NO_ANSWER = Symbol("no answer"); // a column that no class's name can be taken for
const isClass = (name) => typeof name === "string";

function matrixPart(view) {
  const { section, unit, now } = view;
  const ofClasses = section.kind === "multiclass" && unit.class == null;
  const content = ofClasses
    ? classMatrix(view)
    : !lacksLabels(view) && now?.tp + now?.fn + (now?.fp ?? 0) + (now?.tn ?? 0) > 0 && binaryMatrix(view);
  const why = awaitsNegatives(view) ?? lacksLabels(view) ?? "This window has no labels.";
  return card("confusion", "Confusion matrix", content || note(why));
}

function matrixCell(share, isRight, ...content) {
  const look = isRight ? "right" : "wrong";
  // The root lets an error of a few percent show.
  return el("td", { class: look, style: `--share: ${isRight ? (share ?? 0) : Math.sqrt(share ?? 0)}` }, content);
}

const complement = (share) => (share == null ? null : 1 - share);

function binaryMatrix(view) {
  const { section, unit, now, reference } = view;
  const cell = (name, title, shareOf, isRight) =>
    matrixCell(
      shareOf(now),
      isRight,
      el("span", {}, title),
      el("b", {}, count(now[name])),
      shareOf(now) != null && el("span", {}, percent(shareOf(now))),
      shareOf(now) != null &&
        reference &&
        shareOf(reference) != null &&
        el("span", {}, `was ${percent(shareOf(reference))}`),
    );
  const detects = section.kind === "detection";
  // A detector's headline sums its classes' counts but averages their recall, which is then no share of the row.
  const recallOf = (figures) => (detects && unit.class == null ? null : figures.recall);
  const name = unit.class ?? section.positive;
  const named = unit.class != null || (name != null && !/^([01]|true|false|yes|no|t|f|y|n)$/i.test(name));
  const [yes, no] = detects ? ["Object", "No object"] : named ? [name, `not ${name}`] : ["Positive", "Negative"];
  const head = (text, scope) => el("th", { scope }, text);
  const table = el(
    "table",
    { class: "matrix binary" },
    el(
      "tr",
      {},
      head("Actual", "col"),
      (detects ? ["Detected", "Not detected"] : ["Flagged", "Not flagged"]).map((text) => head(text, "col")),
    ),
    el(
      "tr",
      {},
      head(yes, "row"),
      cell("tp", "Found", recallOf, true),
      cell("fn", "Missed", (of) => complement(recallOf(of)), false),
    ),
    el(
      "tr",
      {},
      head(no, "row"),
      cell("fp", "False alarms", (of) => of.fpr, false),
      detects ? el("td") : cell("tn", "Rightly passed", (of) => of.specificity, true),
    ),
  );
  return [
    table,
    note(
      detects && unit.class == null
        ? "Summed over classes. "
        : `Shares are of each row${reference ? "; “was” is the reference" : ""}. `,
      section.weighted && "Counts are weighted. ",
      (now.coverage ?? 1) < 1 &&
        `${percent(1 - now.coverage)} of predictions have no answer, and count as not flagged. `,
      now.prevalence != null &&
        `${percent(now.prevalence)} of ${now.label_basis in LABEL_BASES ? "rows" : "labels"} are positive. `,
      now.majority_accuracy != null &&
        `Accuracy is ${percent(now.accuracy)}, where always guessing the majority gives ${percent(now.majority_accuracy)}. `,
      awaitsNegatives(view) && "Negatives are counted once a day is final.",
    ),
  ];
}

function classMatrix(view) {
  const { section, unit, period } = view;
  const [cells, before] = [period.key, "reference"].map((key) =>
    unpack(rowFor(section.matrices, key, unit), "actual", "predicted", "abstained", "weight", "share").map((cell) =>
      cell.abstained ? { ...cell, predicted: NO_ANSWER } : cell,
    ),
  );
  if (!cells.length) return null;
  const names = [...new Set(cells.flatMap((cell) => [cell.actual, cell.predicted]))].filter(isClass);
  names.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const columns = [...names, ...[null, NO_ANSWER].filter((other) => cells.some((cell) => cell.predicted === other))];
  const isLarge = columns.length > 5;
  const cell = (actual, predicted) => {
    const [now, was] = [cells, before].map((of) =>
      of.find((each) => each.actual === actual && each.predicted === predicted),
    );
    const share = now?.share ?? (cells.some((each) => each.actual === actual) ? 0 : null);
    const made = matrixCell(
      share,
      actual === predicted,
      el("b", {}, isLarge && !now ? "" : percent(share)),
      now && el("span", {}, count(now.weight)),
      !isLarge && was && el("span", {}, `was ${percent(was.share)}`),
    );
    made.title =
      predicted === NO_ANSWER ? `${actual} not answered` : `${actual} predicted as ${predicted ?? "another class"}`;
    return made;
  };
  const head = (name, scope) =>
    el(
      "th",
      { scope },
      (name === NO_ANSWER ? "No answer" : (name ?? "Others")).split(/(?<=[_./])/).map((piece) => [piece, el("wbr")]),
    );
  const total = classRows(view)[0]?.out_of;
  return [
    el(
      "div",
      { class: "scroll" },
      el(
        "table",
        { class: `matrix ${isLarge ? "large" : ""}`, style: `--columns: ${columns.length}` },
        el(
          "tr",
          {},
          el("th", {}, "Actual\u00a0↓ Predicted\u00a0→"),
          columns.map((name) => head(name, "col")),
        ),
        names.map((actual) =>
          el(
            "tr",
            {},
            head(actual, "row"),
            columns.map((predicted) => cell(actual, predicted)),
          ),
        ),
      ),
    ),
    note(
      `Shares are of each row${before.length && !isLarge ? "; “was” is the reference" : ""}. `,
      section.weighted && "Counts are weighted. ",
      total > names.length && `These are the ${names.length} of ${count(total)} classes that are in most errors.`,
    ),
  ];
}
