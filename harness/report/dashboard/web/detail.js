// One cell, in a dialog: what happened, where and why, how to replay it, and its curves.

const percent = (share) => `${share >= 0 ? "+" : ""}${(100 * share).toFixed(1)}%`;

function uncheckedOf(cell) {
  if (cell.virtual_command) return element("span", {}, `The host cannot see ${uncheckedIn([cell])}. This can: `, asCode(cell.virtual_command));
  return cell.outcome === "ok" && cell.unchecked.length > 0 && `Its checks could have missed ${uncheckedIn([cell])}.`;
}

function executionFacts(cell) {
  return [
    ...accessFacts(cell.findings.length > 0 ? null : cell.fault),
    ["Repeats", Object.entries(cell.repeats ?? {}).map(([outcome, count]) => `${count} ${outcome}`).join(", ")],
    ["Schedule", cell.seed > 0 && `shuffled by --seed ${cell.seed}`],
    ...cell.notes.map((note) => ["Note", note]),
    ["Hidden", cell.suppressed?.count > 0 && suppressedIn([cell])[0]],
    ["Unchecked", uncheckedOf(cell)],
  ];
}

function otherFacts(cell) {
  const memory = cell.memory;
  const model = memory.model;
  const least = memory.lower_bound ? "at least " : "";
  return [
    ["Peak", memory.peak_reserved !== null && `${least}${size(memory.peak_reserved)} in PyTorch's pool, ${size(memory.peak_allocated)} in tensors`],
    ["Driver", memory.driver_reserved > 0 && `${size(memory.driver_reserved)} for local memory of ${memory.local_bytes_per_thread} bytes a thread (${memory.local_bytes_basis ?? "basis unknown"})`],
    ["The model", model && `is out by ${percent(model.error)}, or ${percent(model.error_scratch_aside)} with library scratch aside`],
    ["Time", cell.seconds !== null && `${duration(cell.seconds)} in the op`],
    ["Result", cell.outcome === "ok" && cell.message],
    ["Checks", cell.outcome !== "skipped" && CHECKS[checksOf(cell)]],
    ["Code", cell.provenance],
    ["Fixture", cell.fixture && `${cell.fixture} (${cell.fixture_origin})`],
    ["Sanitizer's log", asCode(cell.sanitizer_log)],
    ["Snapshot", asCode(cell.snapshot)],
  ];
}

function commandBar(command) {
  const text = asCode(command);
  const copy = element("button", {type: "button"}, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(text); // all that can be done where the browser keeps its clipboard shut
    const copied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
    copy.textContent = copied ? "Copied" : "Selected";
  };
  return element("div", {className: "bar command"}, text, copy);
}

/** In a comparison, new over base. Otherwise the original over the fix. */
function seriesFor(cell) {
  const other = cell.counterpart;
  let pair = cell.side === "original" ? [cell, other] : [other, cell];
  let names = pair.map((one) => (one && one.run !== cell.run ? `${one.impl} in ${labelOf(DATA.runs[one.run])}` : one?.impl));
  if (DATA.comparison) [pair, names] = [cell.run === 0 ? [null, cell] : [cell, cell.base], ["new", "base"]];
  return [
    {cell: pair[0], name: names[0], tint: "original", dash: "solid"},
    {cell: pair[1], name: names[1], tint: "fixed", dash: "dash"},
  ].filter((one) => one.cell?.memory.curve.length > 0);
}

function showMemory(container, cell) {
  const series = seriesFor(cell);
  if (series.length === 0) return;
  const chart = element("div", {id: "memory-chart", className: "chart"});
  const scale = element("input", {type: "checkbox", checked: limitIsNear(cell, series)});
  const spans = series.map((one) => one.cell.memory.curve.at(-1)[0]);
  const events = element("input", {type: "checkbox", id: "in-events", checked: Math.max(...spans) > 4 * Math.min(...spans)});
  scale.onchange = events.onchange = () => drawMemory(chart, cell, series, scale.checked, events.checked);
  const options = [[scale, " Scale to the limit"], [events, " Axis in events, not seconds"]];
  const heading = element("h3", {}, "Memory ", badge(basisOf(cell)));
  container.append(heading, ...options.map((option) => element("label", {className: "quiet"}, option)), chart);
  scale.onchange();
}

function plainOutcomeOf(cell) {
  const unjudged = cell.outcome === "ok" && isUsers(cell); // its values may have had no reference
  const expected = cell.status === "pass" && cell.outcome !== "ok" ? " That is what this cell expects." : "";
  return (unjudged ? "It ran to its end, and no check found a fault." : PLAIN_OUTCOMES[cell.outcome]) + expected;
}

function showDetail(cell) {
  const dialog = byId("detail");
  for (const chart of dialog.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
  if (!cell) return dialog.close();
  const other = cell.counterpart;
  const title = element("h2", {id: "detail-title"}, headlineOf(cell), ` ${nameOf(cell)} on ${placeOf(cell)}`);
  const body = element(
    "div",
    {},
    element("div", {className: "bar"}, title, element("button", {type: "button", onclick: leaveDetail}, "Close")),
    cell.run !== NEWEST && element("p", {}, `† From ${labelOf(DATA.runs[cell.run])}. The newest run lacks this cell.`),
    !(hasRegressed(cell) && cell.status === "pass") && element("p", {}, plainOutcomeOf(cell)),
    facts([
      ...changeFacts(cell),
      ...faultFacts(cell),
      ...executionFacts(cell),
      [other?.side === "fix" ? "The fix" : "The original", other && element("a", {href: linkTo(other)}, `${other.reading}: ${outcomeOf(other)}`)],
    ]),
    evidenceOf(cell),
    cell.command && commandBar(cell.command),
  );
  dialog.replaceChildren(body);
  if (!dialog.open) dialog.showModal();
  showMemory(body, cell);
  body.append(facts(otherFacts(cell)));
  if (cell.past.length > 0) showPast(body, cell);
}

/** A fragment that names nothing closes the dialog, and unlike an empty one leaves the page where it is. */
function leaveDetail() {
  location.hash = "#/";
}
