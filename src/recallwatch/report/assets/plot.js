// Axes, scales and marks in SVG. A plot is drawn at its real width, so its text is the same size on any screen.

const MARGIN = { top: 10, right: 12, bottom: 22, left: 42 };
const LETTER_WIDTH = 6.2; // of the axes' text, on average
const painters = new WeakMap();
let plotsDrawn = 0;

function scale([low, high], [start, end], bend = (value) => value) {
  return (value) => start + ((bend(value) - bend(low)) / (bend(high) - bend(low) || 1)) * (end - start);
}

/** An axis that covers `low` to `high` and ends on round numbers. */
function roundAxis(low, high, steps = 4, smallestStep = 0) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / steps, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
  const first = Math.floor(low / step + 1e-9);
  const last = Math.max(Math.ceil(high / step - 1e-9), first + 1);
  const style =
    step >= 1000
      ? { notation: "compact", maximumFractionDigits: 2 }
      : { minimumFractionDigits: Math.min(Math.max(0, -Math.floor(Math.log10(step) + 1e-9)), 20) };
  const values = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step + 0);
  return { domain: [first * step, last * step], ticks: () => values.map((at) => [at, at.toLocaleString("en", style)]) };
}

function dayAxis(first, last) {
  const dates = Array.from({ length: last - first + 1 }, (_, index) => [first + index, dateOf(first + index)]);
  const everyDays = (step) =>
    dates.filter(([day]) => sinceMonday(day) % step === 0).map(([day]) => [day, dayText(day, false)]);
  const everyMonths = (step) =>
    dates
      .filter(([, date]) => date.getUTCDate() === 1 && (date.getUTCFullYear() * 12 + date.getUTCMonth()) % step === 0)
      .map(([day, date]) => [day, date.getUTCMonth() ? MONTHS[date.getUTCMonth()] : String(date.getUTCFullYear())]);
  const choices = [...[1, 2, 7, 14].map(everyDays), ...[1, 2, 3, 6, 12, 24, 60].map(everyMonths)];
  return {
    domain: [first - 0.5, last + 0.5],
    ticks: (width) => choices.find((ticks) => ticks.length <= width / 58) ?? [],
  };
}

const point = (x, y) => `${x.toFixed(1)},${y.toFixed(1)}`;

/** The runs of `points` between those for which `isDefined` fails. */
function runs(points, isDefined) {
  const found = [[]];
  for (const each of points) isDefined(each) ? found.at(-1).push(each) : found.push([]);
  return found.filter((run) => run.length);
}

/** The marks that a chart can make, in its data's units. */
function marksOn(x, y, box) {
  return {
    x,
    y,
    box,
    /** Points are [x, y]. A gap stays a gap, and a point alone between two shows as a dot. */
    line(points, look) {
      const parts = runs(points, ([, value]) => value != null);
      const path = parts.map((run) => `M${run.map(([a, b]) => point(x(a), y(b))).join("L")}h0.01`).join("");
      return svg("path", { class: `line ${look}`, d: path });
    },
    /** Points are [x, lower, upper]. */
    band(points, look) {
      const outline = (run) => {
        const wide = run.length > 1 ? run : [-0.3, 0.3].map((shift) => [run[0][0] + shift, ...run[0].slice(1)]);
        const side = (which) => wide.map((each) => point(x(each[0]), y(each[which])));
        return `M${[...side(2), ...side(1).reverse()].join("L")}Z`;
      };
      return svg("path", {
        class: `band ${look}`,
        d: runs(points, ([, lower]) => lower != null)
          .map(outline)
          .join(""),
      });
    },
    span: (from, to, look) =>
      svg("rect", { class: look, x: x(from), width: Math.max(x(to) - x(from), 1), y: box.top, height: box.height }),
    rule: (x1, y1, x2, y2, look) => svg("line", { class: `line ${look}`, x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2) }),
    dot: (a, b, radius, look) => svg("circle", { class: `dot ${look}`, cx: x(a), cy: y(b), r: radius }),
  };
}

/**
 * An axis has `domain`, `ticks(length)`, and may have `title` and `bend`. `draw(marks)` gives the marks, and
 * `probe(marks, left, top)` what the pointer is near: {x, y, title, rows}. `stops`, each with `x` and perhaps `y`, are
 * where the keyboard goes. `notes(marks)` may reach outside the frame.
 */
function plot({ label, height, headroom = 0, x, y, draw, notes, probe, stops }) {
  const host = el("div", { class: "plot" });
  painters.set(host, (width) => {
    const tall = height(width);
    const [left, top] = [MARGIN.left + (y.title ? 12 : 0), MARGIN.top + headroom];
    const [right, bottom] = [width - MARGIN.right, tall - MARGIN.bottom - (x.title ? 18 : 0)];
    const box = { left, top, right, bottom, width: right - left, height: bottom - top };
    const marks = marksOn(scale(x.domain, [left, right], x.bend), scale(y.domain, [bottom, top], y.bend), box);
    const frame = `frame-${plotsDrawn++}`;
    const cursor = svg("g", { class: "cursor" });
    const showAt = (across, down) => {
      const corner = host.getBoundingClientRect();
      const found = probe(marks, across, down);
      if (!found) return tooltip.hide();
      const place = { clientX: corner.left + across, clientY: corner.top + down };
      tooltip.show(place, found.title, found.rows, () => cursor.replaceChildren());
      const rule = marks.rule(found.x, y.domain[0], found.x, y.domain[1], "guide");
      cursor.replaceChildren(rule, ...(found.y == null ? [] : [marks.dot(found.x, found.y, 3.5, "")]));
    };
    const atPointer = (event) => {
      const corner = host.getBoundingClientRect();
      showAt(event.clientX - corner.left, event.clientY - corner.top);
    };
    const atStop = (index) => showAt(marks.x(stops[index].x), stops[index].y == null ? top : marks.y(stops[index].y));
    return svg(
      "svg",
      { viewBox: `0 0 ${width} ${tall}`, ...readable(label, stops.length, atPointer, atStop) },
      svg(
        "clipPath",
        { id: frame },
        svg("rect", { x: left - 4, y: top - 4, width: box.width + 8, height: box.height + 8 }),
      ),
      axes(x, y, marks),
      svg("g", { "clip-path": `url(#${frame})` }, draw(marks), cursor),
      notes?.(marks),
    );
  });
  return host;
}

function axes(x, y, marks) {
  const { left, top, right, bottom, width, height } = marks.box;
  const text = (words, across, down, anchor, more) =>
    svg("text", { x: across, y: down, "text-anchor": anchor, ...more }, words);
  return svg(
    "g",
    { class: "axes" },
    y
      .ticks(height)
      .map(([at, words]) => [
        svg("line", { x1: left, x2: right, y1: marks.y(at), y2: marks.y(at) }),
        text(words, left - 7, marks.y(at) + 4, "end"),
      ]),
    x
      .ticks(width)
      .map(([at, words]) => [
        svg("line", { x1: marks.x(at), x2: marks.x(at), y1: bottom, y2: bottom + 4 }),
        text(
          words,
          Math.min(marks.x(at), right + MARGIN.right - (words.length * LETTER_WIDTH) / 2),
          bottom + 17,
          "middle",
        ),
      ]),
    x.title && text(x.title, (left + right) / 2, bottom + 35, "middle"),
    y.title && text(y.title, -(top + bottom) / 2, 10, "middle", { transform: "rotate(-90)" }),
  );
}

/** The one of `points`, each with `x` and `y`, that is nearest to the pointer. */
function nearest(points, marks, left, top) {
  const distance = (each) => Math.hypot(marks.x(each.x) - left, marks.y(each.y) - top);
  return points.reduce((best, each) => (!best || distance(each) < distance(best) ? each : best), null);
}

/** Draws each plot that is new or whose width has changed. All are measured first, so the page is laid out once. */
function paintPlots() {
  const hosts = [...document.querySelectorAll(".plot")].map((host) => [host, host.clientWidth]);
  for (const [host, width] of hosts) {
    if (!width || host.dataset.width === String(width)) continue;
    host.dataset.width = width;
    host.replaceChildren(painters.get(host)(width));
  }
}
