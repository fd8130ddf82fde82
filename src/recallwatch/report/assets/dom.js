"use strict";
// Elements are only ever built from nodes and strings, so users' text cannot become markup.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (...text) => el("p", { class: "note" }, text);
const tag = (text, tone = "") => el("span", { class: `tag ${tone}` }, text);
const part = (id, title, remark, ...content) =>
  el("section", { id }, el("h2", {}, title), remark ? note(remark) : null, content);
const card = (name, title, ...content) =>
  el("figure", { class: "card", "data-chart": name }, el("figcaption", {}, title), content);

/** A message, with no line break inside a date. Splitting leaves the dates at the odd positions. */
const prose = (message) =>
  message.split(/(\d{4}-\d\d-\d\d)/).map((text, index) => (index % 2 ? el("span", { class: "day" }, text) : text));

/** `entries` are pairs of a mark's class and what it stands for. */
const legend = (entries) =>
  el(
    "p",
    { class: "legend" },
    entries.filter(Boolean).map(([mark, text]) => el("span", {}, el("i", { class: mark }), text)),
  );

/** A row of buttons of which one is pressed. `options` are pairs of a value and its text. */
function choice(id, label, options, chosen, choose) {
  const button = ([value, text]) =>
    el("button", { id: `${id}-${value}`, "aria-pressed": String(value === chosen), click: () => choose(value) }, text);
  return el("div", { id, class: "choice", role: "group", "aria-label": label }, options.map(button));
}

/** Reads embedded JSON, in which a frame becomes a list of objects. */
function readData(script) {
  const data = JSON.parse(script.textContent);
  const revive = (holder) => {
    for (const [name, value] of Object.entries(holder)) {
      if (value?.$columns) holder[name] = value.$rows.map((row) => zip(value.$columns, row));
      else if (value && typeof value === "object") revive(value);
    }
    return holder;
  };
  return revive(data);
}

const zip = (names, values) => Object.fromEntries(names.map((name, index) => [name, values[index]]));

/** A row that holds lists, as one object for each position. */
const unpack = (row, ...names) =>
  (row?.[names[0]] ?? []).map((_, index) => Object.fromEntries(names.map((name) => [name, row[name]?.[index]])));

const tooltip = {
  box: document.getElementById("tooltip"),
  onHide: null,
  onScroll: null,
  /** `rows` are pairs of a name and a value. `onHide` clears what marks the place in a chart. */
  show({ clientX, clientY }, title, rows, onHide) {
    this.hide();
    this.onHide = onHide;
    const line = ([name, value]) => el("div", {}, el("span", {}, name), el("b", {}, value));
    this.box.replaceChildren(el("strong", {}, title), ...rows.filter(Boolean).map(line));
    this.box.hidden = false;
    const { width, height } = this.box.getBoundingClientRect();
    const fitsRight = clientX + 16 + width < document.documentElement.clientWidth;
    this.box.style.left = `${Math.max(fitsRight ? clientX + 16 : clientX - 16 - width, 4)}px`;
    this.box.style.top = `${Math.max(clientY - height - 12, 4)}px`;
  },
  hide() {
    this.box.hidden = true;
    this.onHide?.();
    this.onHide = this.onScroll = null;
  },
  /** Tabbing to a chart scrolls the page, and its values must stay. A pointer's go. */
  follow() {
    this.onScroll ? this.onScroll() : this.hide();
  },
};

/**
 * The attributes that give a chart's values to a mouse, a finger and the keyboard. `atPointer(event)` and
 * `atStop(index)` show the tooltip. A tap's stays until the next tap. `steps` are the stops that a key moves by.
 */
function readable(label, stops, atPointer, atStop, steps = { ArrowLeft: -1, ArrowRight: 1 }) {
  let stop = stops - 1;
  const moves = { ...steps, PageUp: -7, PageDown: 7, Home: -stops, End: stops };
  const show = () => stops > 0 && (atStop(stop), (tooltip.onScroll = show));
  return {
    tabindex: 0,
    role: "application",
    "aria-roledescription": "chart",
    "aria-label": `${label}. The arrow keys read its values.`,
    pointermove: atPointer,
    pointerdown: atPointer,
    pointerleave: (event) => event.pointerType === "mouse" && tooltip.hide(),
    focus: (event) => event.target.matches(":focus-visible") && show(),
    blur: () => tooltip.onScroll && tooltip.hide(),
    keydown(event) {
      if (event.key === "Escape") tooltip.hide();
      if (!(event.key in moves) || event.altKey || event.metaKey) return;
      event.preventDefault();
      stop = Math.min(Math.max(stop + moves[event.key], 0), stops - 1);
      show();
    },
  };
}
