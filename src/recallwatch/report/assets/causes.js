// A cause's slice against the rest, day by day, and how the inputs have moved.

function causeChart({ measure, place, days, since }) {
  const points = days.map((each) => ({ ...each, x: dayNumber(each.day) }));
  const sides = [["inside", place ?? "All rows", "first"], place && ["rest", "The rest", "second"]].filter(Boolean);
  const values = points.flatMap((each) => sides.map(([side]) => each[side])).filter((value) => value != null);
  if (!values.length) return null;
  const [first, last] = [points[0].x, points.at(-1).x];
  const title = measure[0].toUpperCase() + measure.slice(1);
  const chart = plot({
    label: `${title} by day, in the slice and in the rest`,
    height: () => 160,
    x: dayAxis(first, last),
    y: roundAxis(Math.min(...values), Math.max(...values), 4, 0.01),
    stops: points,
    draw: (marks) => [
      svg("g", { class: "incident-days" }, marks.span(Math.max(dayNumber(since), first) - 0.5, last + 0.5)),
      sides
        .map(([side, , look]) =>
          marks.line(
            points.map((each) => [each.x, each[side]]),
            look,
          ),
        )
        .reverse(),
    ],
    probe(marks, left) {
      const found = nearest(
        points.map((each) => ({ ...each, y: 0 })),
        marks,
        left,
        marks.y(0),
      );
      const rows = sides.map(([side, name]) => [name, decimal(found[side])]);
      return { x: found.x, y: found.inside, title: dayText(found.day), rows };
    },
  });
  const keys = legend(sides.map(([, name, look]) => [`line ${look}`, name]));
  return el("figure", { "data-chart": "cause" }, el("figcaption", {}, title), keys, chart);
}

function inputsPart({ section: { inputs } }) {
  if (!inputs?.shifts.length) return null;
  const columns = [
    {
      title: "Input",
      look: "name",
      value: (row) => row.column,
      show: (row) => [row.column, row.has_moved && [" ", tag("moved", "warn")]],
    },
    { title: "Distance", look: "number", value: (row) => row.distance, show: (row) => decimal(row.distance) },
    { title: "Largest change", look: "text", value: (row) => row.change },
  ];
  const remark =
    `All predictions, ${spanText(...inputs.days)}, against ${spanText(...inputs.reference)}. ` +
    "The distance is the largest change in a share of the rows. Inputs move all the time, and only a break pages.";
  const content = table(inputs.shifts, columns, { look: "prose stacks", first: 5, search: (row) => row.column });
  return part("inputs", "Inputs, furthest moved first", remark, el("div", { class: "card" }, content));
}
