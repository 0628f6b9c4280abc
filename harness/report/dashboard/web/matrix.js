// The matrix of scenarios and implementations against configurations, and its filter.

const MOST_ENTRIES = 6000; // that are drawn at once, so that typing in the filter stays quick

const columnOf = (cell) => JSON.stringify([cell.device, cell.gpu, cell.memory_limit]);

function matches(cell, words, status) {
  if (status === "changed" ? !hasChanged(cell) : status && cell.status !== status) return false;
  cell.searched ??= [nameOf(cell), cell.device, placeOf(cell), basisOf(cell), cell.reading, cell.outcome, outcomeOf(cell), cell.message, ...cell.kernels]
    .concat(cell.findings.flatMap((finding) => [finding.message, finding.test]))
    .join(" ")
    .toLowerCase();
  return words.every((word) => cell.searched.includes(word));
}

function chip(cell, [kind, sign], word, figure, title) {
  const link = element("a", {href: linkTo(cell), className: `chip ${kind} ${basisOf(cell)}`, title}, `${sign} ${word}`.trim());
  link.append(element("small", {}, figure));
  return link;
}

function chipOfCell(cell) {
  const regression = cell.changes.find((change) => change.regression);
  const word = regression?.kind ?? (kindOf(cell) === "fail" ? outcomeOf(cell) : cell.reading + (cell.sampled ? " (sampled)" : ""));
  const title = `${outcomeOf(cell)}: ${cell.failure ?? cell.message}`;
  const link = chip(cell, READINGS[regression ? "FAILED" : cell.reading], word + (cell.run === NEWEST ? "" : " †"), peakOf(cell), title);
  link.dataset.place = placeOf(cell); // shown where the screen is too narrow for columns
  return link;
}

/** A profile that has no cell borrows the word of a cell that ended alike, and links to it. */
function chipOfOther(own, [gpu, , outcome, pool, driver]) {
  const alike = own.find((cell) => cell.device === "host" && cell.outcome === outcome);
  const word = alike && kindOf(alike) !== "fail" ? alike.reading : outcome === "ok" ? "ran" : outcome.replaceAll("_", " ");
  const title = `${outcome.replaceAll("_", " ")} on ${gpu}, from the same trace. The case does not name this profile, so it is not graded.`;
  return chip(alike ?? own[0], ["other", ""], word, size(pool + driver) + (outcome === "ok" ? "" : "+"), title);
}

const columnOfOther = ([gpu, memory]) => ({device: "host", gpu, memory_limit: memory, memory: {basis: "modelled"}});

/** For each row, the profiles that it has no cell for, by column. */
const OTHERS = new Map(
  groupedBy(CELLS, nameOf).map((cells) => {
    const others = cells.filter((cell) => cell.run === NEWEST).flatMap((cell) => cell.other_profiles);
    const free = others.filter(([gpu, limit]) => !BY_KEY.has(keyOf({...cells[0], device: "host", gpu, memory_limit: limit})));
    return [nameOf(cells[0]), new Map(free.map((other) => [columnOf(columnOfOther(other)), other]))];
  }),
);

function columnHeading(cell) {
  return element("th", {scope: "col"}, gpuOf(cell), element("br"), size(cell.memory_limit), element("br"), badge(basisOf(cell)));
}

function showMatrix() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const cells = CELLS.filter((cell) => matches(cell, words, byId("status").value));
  const unnamed = byId("every-profile").checked ? cells.flatMap((cell) => cell.other_profiles.map(columnOfOther)) : [];
  const columns = groupedBy([...cells, ...unnamed], columnOf).map((group) => group[0]);
  columns.sort((a, b) => a.device.localeCompare(b.device) || b.memory_limit - a.memory_limit || a.gpu.localeCompare(b.gpu));
  const columnKeys = columns.map(columnOf);
  const rows = groupedBy(cells, (cell) => [cell.case, cell.scenario]).flatMap((scenario) =>
    groupedBy(scenario, (cell) => cell.impl).map((own, index) => ({own, first: index === 0})),
  );
  const drawRow = ({own, first}) => {
    const placed = new Map(own.map((cell) => [columnOf(cell), cell]));
    const scenario = element("th", {scope: "rowgroup", colSpan: columns.length + 1}, element("span", {}, `${own[0].case}/${own[0].scenario}`));
    const others = OTHERS.get(nameOf(own[0]));
    const entryAt = (key) => (placed.has(key) ? chipOfCell(placed.get(key)) : others.has(key) && chipOfOther(own, others.get(key)));
    const entries = columnKeys.map((key) => element("td", {}, entryAt(key)));
    const lines = new DocumentFragment();
    if (first) lines.append(element("tr", {className: "scenario"}, scenario));
    lines.append(element("tr", {}, element("th", {scope: "row"}, own[0].impl), entries));
    return lines;
  };
  const body = element("tbody");
  const more = paged(body, rows, Math.ceil(MOST_ENTRIES / Math.max(columns.length, 10)), drawRow);
  const head = element("thead", {}, element("tr", {}, element("td"), columns.map(columnHeading)));
  byId("matrix").replaceChildren(element("table", {}, head, body), more);
  byId("shown").value = cells.length === CELLS.length ? counted(CELLS.length, "cell") : `${cells.length} of ${counted(CELLS.length, "cell")}`;
}
