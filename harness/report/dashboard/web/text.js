// Words and elements. A run's text reaches the page only as text nodes, and a chart only through plain().

/** @returns {HTMLElement} Children that are null or false are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child !== null && child !== undefined && child !== false) made.append(child);
  return made;
}

const byId = (id) => document.getElementById(id);

/** Plotly reads some tags and entities in its labels. */
const plain = (text) => String(text).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

function unitFor(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), UNITS.length - 1);
  return {name: UNITS[power], bytes: 1024 ** power};
}

function size(bytes) {
  const unit = unitFor(bytes);
  const count = bytes / unit.bytes;
  return `${Math.abs(count) >= 100 ? Math.round(count) : Number(count.toPrecision(3))} ${unit.name}`;
}

const duration = (seconds) => `${Number(seconds.toPrecision(3))} s`;

const SIGNS = {pass: "✓", fail: "✗", skip: "–", reproduced: "●"};

/** For each of harness/model/cell.hpp's readings, its class and its sign. */
const READINGS = {
  FAILED: ["fail", "✗"],
  ERROR: ["fail", "✗"],
  skipped: ["skip", "–"],
  reproduced: ["reproduced", "●"],
  "no room": ["skip", "○"],
  refused: ["pass", "✓"],
  works: ["pass", "✓"],
};
const kindOf = (cell) => READINGS[cell.reading][0];

const PLAIN_OUTCOMES = {
  ok: "It worked, and its results match the reference.",
  mismatch: "It finished, but its results are wrong.",
  illegal_access: "It touched memory that is not its own.",
  out_of_memory: "It needed more memory than the GPU has.",
  launch_error: "A GPU refuses one of its launches.",
  rejected: "It refused its input with an error.",
  timeout: "It did not finish in time.",
  crashed: "Its process died, or it raised an error that is no refusal.",
  hardware_fault: "The GPU itself failed. The op is not to blame.",
  skipped: "It did not run, or could not be checked.",
  race: "Two of its accesses, one a write, have nothing to order them, so its results can vary from run to run.",
  unwritten_read: "Memory that nothing wrote decides one of its results, branches or addresses.",
};

/** The outcomes that have two places, and that only some checks can see. */
const HAZARDS = {race: {sign: "⇄", plural: "races"}, unwritten_read: {sign: "?", plural: "unwritten reads"}};
const hazardTag = (outcome) => outcome in HAZARDS && element("span", {className: `hazard ${outcome}`}, `${HAZARDS[outcome].sign} ${outcome.replaceAll("_", " ")}`);

/** "illegal access", or "illegal access 3 of 10". */
function outcomeOf(cell) {
  const all = Object.values(cell.repeats ?? {}).reduce((sum, count) => sum + count, 0);
  const count = all > 0 ? ` ${cell.repeats[cell.outcome] ?? 0} of ${all}` : "";
  return cell.error ? "error" : cell.outcome.replaceAll("_", " ") + count + (cell.sampled ? " (sampled)" : "");
}

const nameOf = (cell) => `${cell.case}/${cell.scenario} ${cell.impl}`;
const isCommand = (cell) => cell.impl === "command";
const isUsers = (cell) => cell.impl.startsWith("py:") || isCommand(cell);
const gpuOf = (cell) => (cell.device === "virtual" ? `virtual ${cell.gpu}` : cell.gpu);
const placeOf = (cell) => gpuOf(cell) + (cell.gpu_memory === cell.memory_limit ? "" : ` at ${size(cell.memory_limit)}`);

function basisOf(cell) {
  const basis = cell.memory.basis || {cuda: "measured", virtual: "simulated"}[cell.device];
  return ["measured", "simulated"].includes(basis) ? basis : "modelled";
}

const labelOf = (run) => run.label || "unnamed";

const badge = (basis) => element("span", {className: `basis ${basis}`}, basis);
const readingWord = ({reading}, word = reading) => element("span", {className: `word ${READINGS[reading][0]}`}, `${READINGS[reading][1]} ${word}`);
const asCode = (text) => text && element("code", {}, text);
const shortCommit = (commit) => commit?.replace(/^(\w{10})\w+/, "$1");
const commitOf = (run) => shortCommit(run.environment.project_commit) ?? (run.commit && `recrash's ${shortCommit(run.commit)}`);
const versionOf = (run) => labelOf(run) + (run.environment.project_commit ? ` (${commitOf(run)})` : "");

/** All that the op needed: PyTorch's pool, the driver's reservation, and a request that did not fit. */
const heightOf = ({memory}) => (memory.peak_reserved ?? 0) + (memory.driver_reserved ?? 0) + (memory.request ?? 0);
const isEstimated = (cell) => cell.memory.local_bytes_basis === "estimate" && cell.memory.driver_reserved > 0;
const peakOf = (cell) => (cell.memory.peak_reserved === null ? "" : (isEstimated(cell) ? "~" : "") + size(heightOf(cell)) + (cell.memory.lower_bound ? "+" : ""));

/** Pairs whose value is empty are left out. */
function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return element("dl", {}, known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

/** Draws `items` into `container` a page at a time, with a button for the next. */
function paged(container, items, pageSize, draw) {
  const button = element("button", {type: "button", className: "more"});
  let drawn = 0;
  button.onclick = () => {
    for (const item of items.slice(drawn, (drawn += pageSize))) container.append(draw(item));
    button.hidden = drawn >= items.length;
    button.textContent = `Show more (${items.length - drawn} left)`;
  };
  button.onclick();
  return button;
}
