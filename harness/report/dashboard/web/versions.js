// Cases against versions, with each case's memory from run to run.

const MOST_VERSIONS = innerWidth < 600 ? 3 : 8; // the newest; a trend line has them all

/** The cell whose peak has moved the most, or else the fix. */
function trendCellOf({cells, lead, fix}) {
  const stillness = (cell) => {
    const peaks = cell.past.map((row) => row.peak).filter((peak) => peak !== null);
    const moved = peaks.length > 1 ? Math.abs(Math.log((peaks.at(-1) + 1) / (peaks[0] + 1))) : -1;
    return -moved - (cell === (fix ?? lead) ? 1e-9 : 0);
  };
  return leastBy(cells, stillness);
}

function sparkline(rows) {
  const shape = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const top = Math.max(...rows.map((row) => row.peak), 1);
  const points = rows.map((row) => [3 + (84 * row.run) / NEWEST, 25 - (22 * row.peak) / top]);
  const picture = shape("svg", {width: 90, height: 28, class: "sparkline", "aria-hidden": true});
  picture.append(shape("polyline", {points: points.join(" ")}), shape("circle", {cx: points.at(-1)[0], cy: points.at(-1)[1], r: 2.5}));
  return picture;
}

function trendOf(entry) {
  const cell = trendCellOf(entry);
  const rows = cell.past.filter((row) => row.peak !== null);
  if (rows.length === 0) return null;
  const [first, last] = [size(rows[0].peak), size(rows.at(-1).peak)];
  const figures = element("span", {}, first === last ? last : element("strong", {}, `${first} → ${last}`), cell.memory.lower_bound && "+");
  const whose = element("span", {className: "quiet"}, `${cell.scenario} ${cell.impl}, ${basisOf(cell)}`);
  return element("a", {href: linkTo(cell), className: "trend"}, sparkline(rows), element("span", {className: "name"}, figures, whose));
}

/** It lacks an implementation that ran in the run before, or that failed when it last ran. */
function isPartlyRun(cells, rows, run) {
  const ran = new Set(rows.map((row) => nameOf(row.cell)));
  const isMissed = (cell) => {
    const last = cell.past.findLast((row) => row.run < run);
    return last && !ran.has(nameOf(cell)) && (last.run === run - 1 || last.status === "fail");
  };
  return Boolean(DATA.runs[run].incomplete) || cells.some(isMissed);
}

function versionChip(cells, run) {
  const rows = cells.flatMap((cell) => cell.past.filter((row) => row.run === run).map((row) => ({...row, cell})));
  if (rows.length === 0) return element("span", {className: "quiet"}, "not run");
  const worst = leastBy(rows, (row) => (kindOf(row) === "fail" ? 0 : row.status === "fail" ? 1 : row.status === "skip" ? 2 : 3));
  let [reading, word] = [worst.reading, kindOf(worst) === "fail" ? worst.outcome.replaceAll("_", " ") : worst.reading];
  if (worst.status === "pass") [reading, word] = isPartlyRun(cells, rows, run) ? ["skipped", "partly run"] : ["works", "passed"];
  // On a page of upstream's releases, "passed" must mean that the fault was looked for, and is gone.
  if (worst.status === "pass" && DATA.runs.some((each) => each.environment.upstream)) {
    const originals = rows.filter((row) => row.cell.impl === "original");
    const shown = originals.find((row) => row.reading === "reproduced");
    if (shown) return chipFor(shown, "reproduced", shown.outcome.replaceAll("_", " "));
    const ran = new Set(originals.map((row) => row.cell.scenario));
    const isMissed = (cell) => cell.impl === "original" && !ran.has(cell.scenario) && cell.past.some((row) => row.reading === "reproduced");
    [reading, word] = cells.some(isMissed) || DATA.runs[run].incomplete ? ["skipped", "partly run"] : [reading, word];
  }
  return chipFor(worst, reading, word);
}

function chipFor(row, reading, word) {
  const [kind, sign] = READINGS[reading];
  return element("a", {href: linkTo(row.cell), className: `chip ${kind} ${basisOf(row.cell)}`, title: nameOf(row.cell)}, `${sign} ${word}`);
}

function versionHeading(run) {
  const notes = [run.environment.project_branch, commitOf(run), run.incomplete && "incomplete"].filter(Boolean);
  const lines = notes.map((note) => element("span", {className: "quiet"}, note));
  return element("th", {scope: "col", title: run.environment.started ?? ""}, element("span", {className: "name"}, labelOf(run), lines));
}

function showVersions() {
  const shown = DATA.runs.map((_, index) => index).slice(-MOST_VERSIONS);
  const drawRow = (entry) => {
    const chips = shown.map((run) => element("td", {}, versionChip(entry.cells, run)));
    return element("tr", {}, element("th", {scope: "row"}, entry.lead.case), chips, element("td", {}, trendOf(entry)));
  };
  const body = element("tbody");
  const more = paged(body, CASES, 50, drawRow);
  const trend = element("th", {scope: "col"}, `Peak memory, over ${counted(DATA.runs.length, "run")}`);
  const head = element("tr", {}, element("th", {scope: "col"}, "Case"), shown.map((run) => versionHeading(DATA.runs[run])), trend);
  const newest = element("h2", {}, `As each last ran`);
  byId("versions").append(element("div", {className: "scrolls"}, element("table", {}, element("thead", {}, head), body)), more, newest);
}
