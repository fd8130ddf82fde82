// The reader's choices live in the address, so a link to the page can name a monitor, slice and window.

const sources = new Map(
  [...document.querySelectorAll("[data-section]")].map((script) => [JSON.parse(script.dataset.section), script]),
);
const sections = new Map();
const main = document.querySelector("main");
let choices = {};

function sectionNamed(name) {
  if (!sections.has(name)) sections.set(name, readData(sources.get(name)));
  return sections.get(name);
}

const address = (chosen) => `#${new URLSearchParams(Object.entries(chosen).filter(([, value]) => value))}`;

/** Each choice is a step that Back undoes, but for one that only `corrects` the last, as a further typed letter does. */
function choose(changes, corrects = false) {
  const before = address(choices);
  choices = changes.monitor ? changes : { ...choices, ...changes };
  const focused = document.activeElement?.id;
  render();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  history[corrects || address(choices) === before ? "replaceState" : "pushState"](null, "", address(choices));
}

function follow(event, changes) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return; // the browser opens it elsewhere
  event.preventDefault();
  choose(changes);
  ((changes.from && document.getElementById("timelines")) || main).scrollIntoView();
}

function render() {
  const names = [...sources.keys()];
  const section = sectionNamed(sources.has(choices.monitor) ? choices.monitor : names[0]);
  const isUnknown = choices.monitor != null && choices.monitor !== section.name;
  const view = section.periods.length > 0 && viewOf(section, choices, choose);
  const controls = [
    names.length > 1 &&
      menu(
        "monitor",
        "Monitor",
        names.map((name) => [name, name]),
        section.name,
        (monitor, corrects) => choose({ monitor }, corrects),
      ),
    ...(view ? switches(view) : []),
  ].filter(Boolean);
  const body = view
    ? sectionBody(view)
    : part("figures", section.name, "There are no predictions for this monitor to show.");
  // The page keeps its height while the plots are empty, so that the reader keeps their place.
  const place = scrollY;
  main.style.minHeight = `${main.offsetHeight}px`;
  main.replaceChildren();
  build(main, {}, [
    controls.length > 0 && el("nav", {}, el("div", { class: "wrap" }, controls)),
    el(
      "div",
      { class: "wrap" },
      isUnknown && part("unknown", `This page has no monitor ${choices.monitor}`, `Below is ${section.name}.`),
      body,
    ),
  ]);
  tooltip.hide();
  paintPlots();
  main.style.minHeight = "";
  scrollTo(0, place);
}

function readAddress() {
  choices = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  // Which monitor comes first changes with what pages, so a copied address must name its own.
  if (!choices.monitor && document.body.querySelector(".lede")) {
    choices = { monitor: [...sources.keys()][0], ...choices };
    history.replaceState(null, "", address(choices));
  }
  render();
}

for (const node of document.querySelectorAll("[data-place]")) {
  const [monitor, ...unit] = JSON.parse(node.dataset.place);
  const chosen = { monitor, unit: unit.length ? JSON.stringify(unit) : null };
  if (node.dataset.from) Object.assign(chosen, { from: node.dataset.from, to: node.dataset.to });
  if (node.matches("a")) {
    build(node, { href: address(chosen), click: (event) => follow(event, chosen) }, []);
  } else if (sectionNamed(monitor).units?.some((each) => unitKey(each) === chosen.unit)) {
    build(node, {}, [glance(sectionNamed(monitor), chosen.unit, node.dataset)]);
  }
}

for (const node of document.querySelectorAll("[data-cause]")) {
  build(node, {}, [causeChart(JSON.parse(node.dataset.cause))]);
}

// A chart that is folded away has no width, so it is drawn once it shows. Paper cannot unfold anything.
addEventListener("toggle", paintPlots, true);
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((each) => (each.open = true));
  paintPlots();
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
});
addEventListener("pointerdown", () => tooltip.hide(), true);
addEventListener("hashchange", readAddress);
addEventListener("resize", paintPlots);
addEventListener("scroll", () => tooltip.follow(), { passive: true });
readAddress();
