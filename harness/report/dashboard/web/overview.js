// One row a case, which opens on what happened in it.

function placesOf(cells) {
  const named = cells.slice(0, 3).map(placeOf).join(", ");
  return cells.length > 3 ? `${named} and ${cells.length - 3} more` : named;
}

function findingCard(cells) {
  const cell = cells[0];
  const from = cell.run === NEWEST ? "" : `, in ${labelOf(DATA.runs[cell.run])} †`;
  const places = element("span", {className: "quiet"}, ` on ${placesOf(cells)}${from}`);
  const heading = element("p", {}, headlineOf(cell), " ", element("a", {href: linkTo(cell)}, nameOf(cell)), places);
  const isNews = cell.outcome !== "ok" || cell.status === "fail";
  const said = facts([...changeFacts(cell), ...(isNews ? faultFacts(cell) : [])]);
  return element("div", {className: isBad(cell) ? "card fail" : "card"}, heading, said, evidenceOf(cell));
}

function findingsOf(cells) {
  const alike = (cell) => [nameOf(cell), cell.run, basisOf(cell), cell.outcome, cell.failure, cell.message, changeFacts(cell)];
  const order = (cell) => (isBad(cell) ? rankOf(cell) : cell.changes.length > 0 || cell.reading === "skipped" ? 1.5 : rankOf(cell));
  const groups = groupedBy(cells, alike).sort((a, b) => order(a[0]) - order(b[0]));
  const cards = element("div");
  const bad = groups.filter((group) => isBad(group[0]));
  if (bad.length === 0 || bad.length === groups.length) return [cards, paged(cards, groups, 6, findingCard)];
  const rest = element("details", {className: "card"}, element("summary", {className: "quiet"}, "What did not fail"));
  rest.ontoggle = () => rest.children.length === 1 && rest.append(...findingsOf(cells.filter((cell) => !isBad(cell))));
  return [cards, paged(cards, bad, 6, findingCard), rest];
}

/** "mmcv-full 1.4.7", if the cell ran a release from the table of upstream's packages. */
const releaseOf = (cell) => cell.provenance?.match(/^(\S+ \d\S*)'s own /)?.[1];

function sideOf(cell, title) {
  const entry = (...parts) => {
    const made = element("span", {className: "side"}, ...parts);
    made.dataset.title = title; // shown where the screen is too narrow for columns
    return made;
  };
  if (!cell) return entry(element("span", {className: "quiet", title: "This run has none"}, "none"));
  const regression = kindOf(cell) !== "fail" && cell.changes.find((change) => change.regression);
  const word = regression ? headlineOf(cell) : readingWord(cell, cell.reading === "refused" ? "refuses" : cell.reading);
  const more = {works: cell.sampled && "on a sample", refused: "the input", skipped: false}[cell.reading] ?? outcomeOf(cell);
  const whose = cell.impl.startsWith("py:") ? cell.impl.slice(3) : cell.impl === "mended" && releaseOf(cell);
  const own = whose && element("span", {className: "quiet"}, whose);
  return entry(word, element("span", {className: "quiet"}, regression ? regression.kind : more), own);
}

function codeOf(cell) {
  if (!cell) return "";
  if (isUsers(cell)) return "your code";
  if (!cell.provenance) return "";
  return cell.provenance.includes("reconstruction") ? "a reconstruction" : (releaseOf(cell) ?? "upstream's code");
}

function barsOf(sides) {
  const known = sides.filter((cell) => cell && peakOf(cell));
  const top = Math.max(...known.map(heightOf), 1);
  const bars = known.flatMap((cell) => {
    const bar = element("span", {className: `bar-of ${cell.side}`});
    bar.style.width = `${(100 * heightOf(cell)) / top}%`;
    const title = `${nameOf(cell)} on ${placeOf(cell)}, ${basisOf(cell)}`;
    return [element("span", {}, cell.side), element("span", {title}, bar), element("span", {className: "figure"}, peakOf(cell))];
  });
  return element("span", {className: "bars quiet"}, bars);
}

function caseRow({cells, lead, skipped, original, fix}) {
  const changes = new Set(cells.flatMap((cell) => cell.changes.filter((change) => !change.regression).map((change) => change.kind)));
  const title = [lead.title, skipped > 0 && `${counted(skipped, "cell")} skipped`, ...changes].filter(Boolean).join(" · ");
  const summary = element(
    "summary",
    {},
    element("span", {className: "name"}, element("strong", {}, lead.case), element("span", {className: "quiet"}, title)),
    element("span", {className: "origin"}, element("span", {}, lead.report), element("span", {className: "quiet"}, codeOf(original ?? (fix.impl !== "fixed" && fix)))),
    sideOf(original, "Original"),
    sideOf(fix, "Fix"),
    barsOf([original, fix]),
  );
  const row = element("details", {className: isBad(lead) ? "case fail" : "case"}, summary);
  row.ontoggle = () => row.children.length === 1 && row.append(...findingsOf(cells));
  if (isBad(lead) || CASES.length === 1) {
    row.open = true;
    row.ontoggle();
  }
  return row;
}

function showOverview() {
  const bases = [...new Set(CELLS.filter(peakOf).map(basisOf))];
  byId("bases").append(...bases.map(badge));
  byId("overview").hidden = CASES.length === 0;
  byId("overview").append(paged(byId("cases"), CASES, 50, caseRow));
}
