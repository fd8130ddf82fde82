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

function choose(changes) {
  choices = changes.monitor ? changes : { ...choices, ...changes };
  const focused = document.activeElement?.id;
  render();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  history.replaceState(null, "", address(choices));
}

function follow(event, changes) {
  event.preventDefault();
  choose(changes);
  main.scrollIntoView();
}

function render() {
  const names = [...sources.keys()];
  const section = sectionNamed(sources.has(choices.monitor) ? choices.monitor : names[0]);
  const view = section.periods.length > 0 && viewOf(section, choices, choose);
  const controls = [
    names.length > 1 &&
      menu(
        "monitor",
        "Monitor",
        names.map((name) => [name, name]),
        section.name,
        (monitor) => choose({ monitor }),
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
    el("div", { class: "wrap" }, body),
  ]);
  tooltip.hide();
  paintPlots();
  main.style.minHeight = "";
  scrollTo(0, place);
}

function readAddress() {
  choices = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  render();
}

for (const node of document.querySelectorAll("[data-place]")) {
  const [monitor, ...unit] = JSON.parse(node.dataset.place);
  const chosen = { monitor, unit: unit.length ? JSON.stringify(unit) : null };
  if (node.matches("a")) {
    build(node, { href: address(chosen), click: (event) => follow(event, chosen) }, []);
  } else if (sectionNamed(monitor).units?.some((each) => unitKey(each) === chosen.unit)) {
    build(node, {}, [glance(sectionNamed(monitor), chosen.unit, node.dataset)]);
  }
}

addEventListener("hashchange", readAddress);
addEventListener("resize", paintPlots);
addEventListener("scroll", () => tooltip.hide(), { passive: true });
readAddress();
