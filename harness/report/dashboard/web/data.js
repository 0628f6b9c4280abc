// The embedded data, with each cell tied to its counterparts.

const DATA = JSON.parse(byId("data").textContent);
const NEWEST = DATA.runs.length - 1;

const keyOf = (cell, impl = cell.impl) =>
  [cell.case, cell.scenario, impl, cell.device, cell.gpu, cell.memory_limit].map(encodeURIComponent).join("/");
const linkTo = (cell) => `#${keyOf(cell)}`;

/** Every cell that has a place in the matrix. One that the newest run lacks has an earlier `run`. */
const CELLS = DATA.cells.map((cell) => Object.assign(cell, {run: cell.run ?? NEWEST, changes: [], past: []}));

if (DATA.comparison) {
  const earlier = DATA.comparison.cells.map((cell) => Object.assign(cell, {run: 0, changes: [], past: []}));
  for (const [base, now] of DATA.comparison.pairs) {
    if (now === null) CELLS.push(earlier[base]);
    else CELLS[now].base = earlier[base];
  }
  for (const change of DATA.comparison.changes) {
    change.cells = change.pairs.map(([base, now]) => (now === null ? earlier[base] : CELLS[now]));
    for (const cell of change.cells) cell.changes.push(change);
  }
}

DATA.history?.runs.forEach((rows, run) => {
  for (const [index, status, outcome, pool, seconds, message, reading, way, driver] of rows) {
    const words = Object.entries({status, outcome, message, reading, way}).map(([name, text]) => [name, DATA.history.texts[text]]);
    CELLS[index].past.push({run, peak: pool === null ? null : pool + driver, seconds, ...Object.fromEntries(words)});
  }
});

const hasRegressed = (cell) => cell.changes.some((change) => change.regression);
const isBad = (cell) => kindOf(cell) === "fail" || hasRegressed(cell);

const BY_KEY = new Map(CELLS.map((cell) => [keyOf(cell), cell]));

// A user's function stands for the original if it is meant to crash; with no case to say so, if it does.
for (const cells of groupedBy(CELLS, nameOf)) {
  const crashes = (cell) => !["ok", "rejected"].includes(cell.bare_fixture ? cell.outcome : cell.expected);
  const isOriginal = cells[0].impl === "original" || isCommand(cells[0]) || (isUsers(cells[0]) && cells.some(crashes));
  for (const cell of cells) cell.side = isOriginal ? "original" : "fix";
}

// The fix of an original, and the original of a fix, in the same configuration.
for (const cells of groupedBy(CELLS, (cell) => keyOf(cell, ""))) {
  for (const cell of cells) cell.counterpart = cells.find((other) => other.side !== cell.side);
}

function hasChanged(cell) {
  if (DATA.comparison) return cell.changes.length > 0;
  const [before, last] = cell.past.slice(-2);
  return cell.run !== NEWEST || !last || before.status !== last.status || before.outcome !== last.outcome;
}

function groupedBy(items, keyFor) {
  const groups = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyFor(item));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}
