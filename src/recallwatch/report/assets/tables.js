// Tables of slices, classes, figures and alerts.

const FIRST_ROWS = 10;
const MOST_NAMED = 12;
const NEXT_DIRECTION = { 0: 1, 1: -1, "-1": 0 };

/**
 * A column has `title` and `value(row)`, and may have `show(row)` and a `look`. One with no value in any row is left
 * out. A heading sorts by its column: up, down, and then back to the order given.
 */
function table(rows, allColumns, { look = "", rowLook = () => null, search, first = FIRST_ROWS } = {}) {
  const columns = allColumns.filter((column) => column && rows.some((row) => column.value(row) != null));
  const state = { column: null, direction: 0, all: rows.length <= first + 2, text: "" };
  const body = el("tbody");
  const more = el("button", { class: "more", click: () => update({ all: !state.all }) });
  const headings = columns.map((column) => {
    const sort = () => update({ column, direction: state.column === column ? NEXT_DIRECTION[state.direction] : 1 });
    return el("th", { class: column.look, scope: "col" }, el("button", { click: sort }, column.title));
  });
  function compare(a, b) {
    const [one, other] = [state.column.value(a), state.column.value(b)];
    if (one == null || other == null) return (one == null) - (other == null);
    return (
      state.direction * (typeof one === "string" ? one.localeCompare(other, "en", { numeric: true }) : one - other)
    );
  }
  function update(changes) {
    Object.assign(state, changes);
    const found = rows.filter((row) => !state.text || search(row).toLowerCase().includes(state.text));
    if (state.direction) found.sort(compare);
    const cells = (row) =>
      columns.map((column) =>
        el("td", { class: column.look, "data-title": column.title }, (column.show ?? column.value)(row)),
      );
    const isFolded = (index) => !state.all && index >= first; // on a screen. Paper has every row
    body.replaceChildren(
      ...found.map((row, index) => el("tr", { class: rowLook(row), "data-more": isFolded(index) }, cells(row))),
    );
    more.hidden = found.length <= first || rows.length <= first + 2;
    more.textContent = state.all ? "Show fewer" : `Show all ${count(found.length)}`;
    headings.forEach((heading, index) => {
      const direction = columns[index] === state.column ? state.direction : 0;
      heading.setAttribute("aria-sort", ["descending", "none", "ascending"][direction + 1]);
    });
  }
  update({});
  const filter = (event) => update({ text: event.target.value.toLowerCase() });
  return [
    search &&
      rows.length > 3 * first &&
      el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", input: filter }),
    el("div", { class: "scroll" }, el("table", { class: look }, el("thead", {}, el("tr", {}, headings)), body)),
    more,
  ];
}

const numberColumn = (name, title = TITLES[name]) => ({
  title,
  look: "number",
  value: (row) => row[name],
  show: (row) => metricText(name, row[name]),
});

function unitLink(view, unit, text) {
  if (!view.section.units.some((each) => sameUnit(each, unit))) return text;
  return el(
    "a",
    {
      href: address({ monitor: view.section.name, unit: unitKey(unit) }),
      click: (event) => follow(event, { unit: unitKey(unit) }),
    },
    text,
  );
}

/** Recall with its interval, and a tick at the reference, on a scale from 0 to 1. */
function recallBar(row, reference) {
  if (row.recall == null) return null;
  const at = (value) => `${value * 100}%`;
  return el(
    "div",
    { class: "bar", title: interval(row.recall_lower, row.recall_upper) },
    row.recall_lower != null &&
      el("i", { class: "range", style: `left: ${at(row.recall_lower)}; right: ${at(1 - row.recall_upper)}` }),
    reference?.recall != null && el("i", { class: "tick", style: `left: ${at(reference.recall)}` }),
    el("i", { class: "value", style: `left: ${at(row.recall)}` }),
  );
}

function unitTable(view, rows, title, nameOf, more) {
  const references = new Map(
    view.section.rows.filter((row) => row.period === "reference").map((row) => [unitKey(row), row]),
  );
  const before = (row) => references.get(unitKey(row));
  const shift = (row) => minus(row.recall, before(row)?.recall);
  const averaged = view.section.kind !== "binary" && rows[0].class == null;
  const columns = [
    {
      title,
      look: "name",
      value: nameOf,
      show: (row) => [unitLink(view, row, nameOf(row)), row.paging && [" ", tag("alert", "bad")]],
    },
    numberColumn("recall", averaged ? "Macro recall" : "Recall"),
    { title: "0 to 1", look: "drawing", value: (row) => row.recall, show: (row) => recallBar(row, before(row)) },
    { title: "Change", look: "number", value: shift, show: (row) => change(row.recall, before(row)?.recall) },
    numberColumn("precision", averaged ? "Macro precision" : "Precision"),
    numberColumn("recall_by_amount", "By amount"),
    ...more,
  ];
  const rowLook = (row) => (sameUnit(row, view.uncharted ?? view.unit) ? "chosen" : null);
  return el("div", { class: "card" }, table(rows, columns, { look: "stacks sorts", rowLook, search: nameOf }));
}

function orderText(view, rows, plural, total = rows[0].out_of) {
  const against = view.reference ? " The tick and the change are against the reference." : "";
  const cut = rows.length < total ? ` Listed: ${count(rows.length)} of ${count(total)} ${plural}.` : "";
  return `Ordered by the most that recall could be, so that a few unlucky labels do not lead.${against}${cut}`;
}

function unchartedNote(view, rows, option) {
  if (rows.every((row) => view.section.units.some((unit) => sameUnit(unit, row)))) return null;
  if (!isMonitor(view.section)) return note("To keep this page small, only linked rows have charts.");
  return note(
    "To keep this page small, only linked rows have charts. ",
    el("code", {}, `recallwatch report ${option}`),
    " adds another.",
  );
}

function slicesPart(view) {
  const ofSlices = view.section.rows.filter((row) => row.period === view.period.key && row.segment != null);
  const rows = ofSlices.filter((row) => row.class === view.unit.class);
  if (!rows.length) return null;
  const detects = view.section.kind === "detection";
  const more = [
    numberColumn("map", "mAP"),
    numberColumn("ece", "ECE"),
    { title: "Weakest class", look: "name", value: (row) => row.weakest_class },
    numberColumn("positives", detects ? "Objects" : "Positives"),
    !detects && numberColumn("n_labeled", "Labels"),
  ];
  const content = [
    unitTable(view, rows, "Slice", sliceText, more),
    unchartedNote(view, rows, "--slice SEGMENT=VALUE"),
  ];
  const title = view.unit.class == null ? "Slices, worst first" : `Slices for class ${view.unit.class}, worst first`;
  const total = ofSlices.find((row) => row.class == null)?.out_of;
  return part("slices", title, orderText(view, rows, "slices", total), content);
}

function leftOutOfAverages(rows) {
  if (rows.some((row) => row.label_basis === "incomplete")) return [];
  const reasons = { precision: "was never predicted", recall: "has no true rows" };
  return Object.entries(reasons).map(([name, reason]) => {
    const classes = rows.filter((row) => row[name] == null).map((row) => row.class);
    const named = classes.slice(0, MOST_NAMED).join(", ") + (classes.length > MOST_NAMED ? " and others" : "");
    const isAveraged = classes.length > 0 && classes.length < rows.length;
    return isAveraged && note(`Macro ${name} leaves out each class that ${reason}: ${named}.`);
  });
}

function classesPart(view) {
  const rows = classRows(view);
  if (!rows.length) return null;
  const detects = view.section.kind === "detection";
  const more = [
    numberColumn("f1"),
    numberColumn("average_precision", "AP"),
    numberColumn("map", "mAP"),
    numberColumn("ece", "ECE"),
    { title: "Most taken for", look: "name", value: (row) => row.mistaken_for },
    numberColumn("positives", detects ? "Objects" : "Labels"),
    detects && numberColumn("fn", "Missed"),
    detects && numberColumn("fp", "False"),
  ];
  const title = view.unit.segment == null ? "Classes, worst first" : `Classes in ${sliceText(view.unit)}, worst first`;
  const content = [
    unitTable(view, rows, "Class", (row) => row.class, more),
    leftOutOfAverages(rows),
    unchartedNote(view, rows, "--class NAME"),
  ];
  return part("classes", title, orderText(view, rows, "classes"), content);
}

function figuresCard(view) {
  const { now, reference } = view;
  const abstains = [now, reference].some((figures) => (figures?.coverage ?? 1) < 1);
  const needless = abstains ? [] : ["coverage", "accuracy_answered"];
  const names = Object.keys(TITLES).filter(
    (name) => now?.[name] != null && !/_(lower|upper)$/.test(name) && !COUNTS.has(name) && !needless.includes(name),
  );
  if (!names.length) return null;
  const column = (title, value) => ({ title, look: "number", value, show: (name) => decimal(value(name)) });
  const columns = [
    { title: "Metric", value: (name) => metricTitle(view, name) },
    column(isMonitor(view.section) ? "Now" : "Value", (name) => now[name]),
    column("Reference", (name) => reference?.[name]),
    {
      title: "Change",
      look: "number",
      value: (name) => minus(now[name], reference?.[name]),
      show: (name) => change(now[name], reference[name]),
    },
  ];
  return card("figures", "All metrics", table(names, columns, { look: "tight", first: 8 }));
}

function alertsPart(view) {
  const { alerts, n_alerts: total } = view.section;
  if (!total) return part("alerts", "Alerts", "None in the days shown.");
  const dayColumn = (title, name) => ({
    title,
    look: "day",
    value: (row) => row[name],
    show: (row) => dayText(row[name]),
  });
  const tone = (alert) => (alert.severity !== "page" ? "" : alert.resolved_on ? "past" : "bad");
  const ending = (alert) =>
    alert.resolved_on ? [dayText(alert.resolved_on), note(alert.resolution ?? "")] : el("b", {}, "Open");
  const story = ({ headline, detail }) =>
    detail ? el("details", {}, el("summary", {}, prose(headline)), prose(detail)) : prose(headline);
  const message = ({ headline, detail }) => `${headline} ${detail}`;
  const columns = [
    { title: "Signal", value: signalText, show: (alert) => tag(signalText(alert), tone(alert)) },
    { title: "Where", look: "name", value: unitText, show: (alert) => unitLink(view, alert, unitText(alert)) },
    dayColumn("Since", "started_on"),
    dayColumn("Raised", "opened_on"),
    { title: "Ended", look: "day", value: (alert) => alert.resolved_on ?? "open", show: ending },
    { title: "What", look: "text", value: message, show: story },
  ];
  const cut = total > alerts.length ? ` Listed: ${count(alerts.length)} of ${count(total)}.` : "";
  const content = table(alerts, columns, { look: "prose stacks", first: 8, search: message });
  return part(
    "alerts",
    "Alerts",
    `Red signals page; grey ones are notices.${cut}`,
    el("div", { class: "card" }, content),
  );
}
