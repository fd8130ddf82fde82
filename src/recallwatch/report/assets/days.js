// Label arrival and data quality. Both are about all predictions, whatever slice is chosen.

const DAY_STATES = { passed: "Passed", provisional: "Passed so far", failed: "Failed", empty: "No predictions" };
const MOST_CALENDAR_DAYS = 400; // a year and a little more

function daysPart({ section }) {
  const cards = el("div", { class: "grid halves" }, section.arrival && arrivalCard(section), qualityCard(section));
  const untimed = section.arrival
    ? ""
    : " There are no labels with a time of their own, so how long they take is not known.";
  return part("days", "Labels and data quality", `Of all predictions.${untimed}`, cards);
}

function arrivalCard({ arrival }) {
  const { shares } = arrival;
  const names = ["labels", "positives"].filter((name) => shares[0][name] != null);
  const x = { ...roundAxis(0, Math.max(shares.at(-1).age + 1, 4), 6, 1), title: "Days after the prediction" };
  const steps = (name) => [
    [0, 0],
    ...shares.flatMap((row, index) => [
      [row.age, shares[index - 1]?.[name] ?? 0],
      [row.age, row[name]],
    ]),
    [x.domain[1], 1],
  ];
  const y = roundAxis(0, Math.max(...shares.flatMap((row) => names.map((name) => row[name]))), 5);
  const chart = plot({
    label: "Share of labels that had arrived, by age",
    height: () => 200,
    x,
    y: { ...y, ticks: () => y.ticks().map(([at]) => [at, `${Math.round(at * 100)}%`]) },
    stops: shares.map((row) => ({ x: row.age })),
    draw: (marks) => names.map((name, index) => marks.line(steps(name), LINE_LOOKS[index])).reverse(),
    probe(marks, left) {
      const row = shares.findLast(({ age }) => marks.x(age) <= left) ?? shares[0];
      const title = row.age ? `Within ${counted(row.age, "day")}` : "On the same day";
      return { x: row.age, y: row.labels, title, rows: names.map((name) => [`Of ${name}`, percent(row[name])]) };
    },
  });
  return card(
    "arrival",
    "Label arrival",
    names.length > 1 &&
      legend([
        ["line first", "All labels"],
        ["line second", "Positives"],
      ]),
    chart,
    note(
      `Of the ${counted(arrival.n_labeled, "label")} for ${spanText(arrival.first, arrival.last)}. `,
      !arrival.is_final && "No day is final yet, so slow labels are under-counted.",
    ),
  );
}

/** One square for each day: a column is a week, from Monday down. */
function calendar(days) {
  const weekOf = (day) => Math.floor(sinceMonday(dayNumber(day)) / 7);
  const weekdayOf = (day) => sinceMonday(dayNumber(day)) % 7;
  const [size, firstWeek] = [12, weekOf(days[0].day)];
  const left = (day) => (weekOf(day) - firstWeek) * size;
  const width = left(days.at(-1).day) + size + 16;
  const square = ({ day, state }) =>
    svg("rect", {
      class: state,
      x: left(day),
      y: 16 + weekdayOf(day) * size,
      width: size - 2,
      height: size - 2,
      rx: 2,
    });
  const months = days
    .filter(({ day }) => day.endsWith("-01"))
    .map(({ day }) => {
      const month = Number(day.slice(5, 7)) - 1;
      return svg("text", { x: left(day), y: 10 }, month ? MONTHS[month] : day.slice(0, 4));
    });
  const attributes = {
    class: "calendar",
    viewBox: `0 0 ${width} ${16 + 7 * size}`,
    style: `max-width: ${width * 1.1}px`,
  };
  const squares = days.map(square);
  const atStop = (index) => {
    if (index < 0) return tooltip.hide();
    const [{ day, state, n_rows: rows }, { x, y }] = [days[index], squares[index].getBoundingClientRect()];
    const unmark = () => squares[index].classList.remove("read");
    tooltip.show({ clientX: x, clientY: y }, dayText(day), [[DAY_STATES[state], counted(rows, "row")]], unmark);
    squares[index].classList.add("read");
  };
  const atPointer = (event) => atStop(squares.indexOf(event.target));
  const steps = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -7, ArrowRight: 7 };
  const reading = readable("Quality of each day", days.length, atPointer, atStop, steps);
  return svg("svg", { ...attributes, ...reading }, months, squares);
}

function qualityCard({ quality }) {
  const inState = (state) => quality.days.filter((day) => day.state === state).length;
  const states = Object.entries(DAY_STATES).filter(([state]) => inState(state));
  const nCalendars = Math.ceil(quality.days.length / MOST_CALENDAR_DAYS);
  const each = Math.ceil(quality.days.length / nCalendars);
  const faults = [
    { title: "Fault", value: (fault) => fault.title },
    { title: "Rows", look: "number", value: (fault) => fault.rows, show: (fault) => count(fault.rows) },
    { title: "Days", look: "number", value: (fault) => fault.days, show: (fault) => count(fault.days) },
  ];
  const problems = [
    { title: "Day", look: "day", value: (row) => row.day, show: (row) => dayText(row.day) },
    {
      title: "Problems",
      value: (row) => row.problems,
      show: (row) => [!row.passed && [tag("failed", "bad"), " "], prose(row.problems)],
    },
  ];
  const remarks = [
    !quality.faults.length && "No row has a fault.",
    quality.n_problems > quality.problems.length &&
      `Listed: the last ${quality.problems.length} of ${count(quality.n_problems)} days with problems.`,
    quality.n_restated > 0 &&
      `${counted(quality.n_restated, "day")} changed after becoming final: see the restatements table.`,
    quality.n_kept > 0 &&
      `The figures of ${counted(quality.n_kept, "day")} are kept although the source has lost rows.`,
    quality.n_other_configuration > 0 &&
      `Of those, ${count(quality.n_other_configuration)} come from another configuration.`,
  ].filter(Boolean);
  return card(
    "quality",
    "Data quality",
    legend(states.map(([state, text]) => [`square ${state}`, `${text}: ${counted(inState(state), "day")}`])),
    Array.from({ length: nCalendars }, (_, index) => calendar(quality.days.slice(index * each, (index + 1) * each))),
    quality.faults.length > 0 && table(quality.faults, faults, { look: "tight" }),
    quality.problems.length > 0 && table(quality.problems, problems, { look: "tight prose", first: 4 }),
    remarks.length > 0 && note(remarks.join(" ")),
  );
}
