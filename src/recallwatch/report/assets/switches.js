// The menus and buttons that choose a view.

const TYPING_MS = 1000; // the pause that starts a new word in a menu

let typed = { text: "", at: -Infinity, menu: null };

/** Each choice draws the menu anew, which would cut short the browser's own search. This one finds a slice's value too. */
function typeAhead(event, options, choose) {
  const goesOn = typed.menu === event.target.id && event.timeStamp - typed.at < TYPING_MS;
  if (event.key.length > 1 || event.ctrlKey || event.metaKey || event.altKey || (event.key === " " && !goesOn)) return;
  event.preventDefault();
  const text = (goesOn ? typed.text : "") + event.key.toLowerCase();
  const begins = (words) => words.toLowerCase().startsWith(text);
  const valueOf = ([, words, group]) => (group == null ? words : words.slice(`${group} = `.length));
  const found = options.find((each) => begins(valueOf(each))) ?? options.find(([, words]) => begins(words));
  const hasChosen = goesOn && typed.hasChosen;
  if (found) choose(found[0], hasChosen);
  // Drawing takes time, which is no pause in the typing.
  typed = { text, at: performance.now(), menu: event.target.id, hasChosen: hasChosen || Boolean(found) };
}

/** `options` are [value, text, group]. A `remark` is the last entry, and cannot be chosen. */
function menu(id, label, options, chosen, choose, remark) {
  const option = ([value, text]) => el("option", { value, selected: value === chosen }, text);
  const groups = [...new Set(options.map(([, , group]) => group))].map((group) => {
    const members = options.filter((each) => each[2] === group).map(option);
    return group == null ? members : el("optgroup", { label: group }, members);
  });
  const events = { change: (event) => choose(event.target.value), keydown: (event) => typeAhead(event, options, choose) };
  const isListed = options.some(([value]) => value === chosen);
  const last = remark && el("option", { disabled: true, selected: !isListed }, remark);
  return el("label", {}, el("span", {}, label), el("select", { id, ...events }, groups, last || null));
}

function switches(view) {
  const { section, unit, period, periods, choose } = view;
  const byText = (a, b) => a[1].localeCompare(b[1], "en", { numeric: true });
  // A change of slice keeps the class where that is charted.
  const inSlice = (slice) => section.units.find((each) => sameUnit(each, { ...slice, class: unit.class })) ?? slice;
  const slices = section.units.filter((each) => each.segment != null && each.class == null);
  const sliceOptions = slices.map((slice) => [unitKey(inSlice(slice)), sliceText(slice), slice.segment]).sort(byText);
  const classes = section.units.filter((each) => each.class != null && sameSlice(each, unit));
  const classOptions = classes.map((each) => [unitKey(each), each.class]).sort(byText);
  const lengths = [...new Set(section.periods.map((each) => each.window_days).filter(Boolean))];
  const labelled = (label, control) => el("div", {}, el("span", {}, label), control);
  const pick = (key, corrects) => choose({ unit: key }, corrects);
  const others = (total, listed) => total > listed.length && `${count(total - listed.length)} more, not charted`;
  const slicesHere = section.rows.find((row) => row.segment != null && row.class == null)?.out_of;
  const everySlice = [[unitKey(inSlice(OVERALL)), sliceText(OVERALL)], ...sliceOptions];
  const everyClass = [[unitKey(sliceOf(unit)), "All classes"], ...classOptions];
  const chosen = unitKey(view.uncharted ?? unit);
  const kinds = periods.map(({ kind }) => [kind, kind === "final" ? "Final" : "Newest"]);
  return [
    slices.length > 0 && menu("slice", "Slice", everySlice, chosen, pick, others(section.n_slices ?? slicesHere, slices)),
    classes.length > 0 && menu("class", "Class", everyClass, chosen, pick, others(classRows(view)[0]?.out_of, classes)),
    lengths.length > 1 &&
      labelled(
        "Window",
        choice(
          "window",
          "Window",
          lengths.map((days) => [days, counted(days, "day")]),
          period.window_days,
          (days) => choose({ window: days }),
        ),
      ),
    periods.length > 1 &&
      labelled(
        "Figures",
        choice("period", "Figures", kinds, period.kind, (kind) => choose({ period: kind })),
      ),
  ];
}
