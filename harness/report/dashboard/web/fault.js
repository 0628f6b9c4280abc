// What happened in a cell, where and why.

function whereOf(fault) {
  if (!fault?.kernel && !fault?.source) return null;
  return element("span", {}, asCode(fault.kernel), fault.kernel && fault.source && " at ", asCode(fault.source));
}

const threadOf = (place) => place.thread && place.block && `(${place.thread}) of block (${place.block})`;

const DECIDED = {branch: "a branch", address: "an address", output: "an output"};

/** A race's other access, or what an unwritten value decides. */
function otherPlaceFact({outcome, fault}) {
  const other = fault?.other;
  const where = whereOf(other);
  const thread = other && threadOf(other);
  const said = other && element("span", {}, DECIDED[other.access] ?? `a ${other.access ?? "use"}`, where && " in ", where, thread && `, by thread ${thread}`);
  return [outcome === "unwritten_read" ? "Decides" : "Races with", said];
}

const whatOf = ({outcome, message}) => (outcome in HAZARDS ? element("span", {}, hazardTag(outcome), " ", message) : message);

const changeFacts = (cell) => cell.changes.map((change) => [change.regression ? "Regression" : "Change", `${change.kind}: ${change.text}`]);

const callFact = ({call_site: lines}) => ["Called at", lines.length > 0 && asCode(lines.join(", from "))];

function accessFacts(fault) {
  if (!fault) return [];
  const known = (value) => value !== null && value !== undefined;
  return [
    ["Thread", threadOf(fault)],
    ["Buffer", known(fault.buffer_bytes) ? `${fault.buffer ?? "unnamed"}; ${size(fault.buffer_bytes)}` : fault.buffer],
    ["Offset", known(fault.byte_offset) && `${fault.access ?? "access"} at byte ${fault.byte_offset.toLocaleString("en")}`],
    ["Access", !known(fault.byte_offset) && fault.other && fault.access],
  ];
}

function faultFacts(cell) {
  if (cell.findings.length > 0) return [["Failed because", cell.failure], ["Since", failingSince(cell)]];
  const inputs = Object.entries(cell.inputs).map(([name, tensor]) => element("span", {className: "input"}, `${name} `, asCode(tensor)));
  return [
    ["What", cell.outcome !== "ok" && whatOf(cell)],
    ["Where", whereOf(cell.fault)],
    otherPlaceFact(cell),
    ["Why", cell.fault?.cause],
    ["Failed because", kindOf(cell) === "fail" && cell.failure],
    ["Since", failingSince(cell)],
    ["Inputs", inputs.length > 0 && element("span", {}, inputs.flatMap((input) => [input, " "]))],
    callFact(cell),
  ];
}

function excerptOf({source, first_line: first, lines}) {
  const blamed = Number(source.split(":").at(-1));
  const indent = Math.min(...lines.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  const digits = String(first + lines.length - 1).length;
  const drawn = lines.map((line, index) =>
    element(first + index === blamed ? "mark" : "span", {}, `${String(first + index).padStart(digits)}  ${line.slice(indent)}\n`),
  );
  return element("figure", {className: "excerpt"}, element("figcaption", {className: "quiet"}, source), element("pre", {}, drawn));
}

const excerptsOf = (excerpts) => excerpts.length > 0 && element("div", {className: "excerpts"}, excerpts.map(excerptOf));

function findingOf(cell, finding) {
  const {fault, outcome, test} = finding;
  const title = `Finding ${cell.findings.indexOf(finding) + 1} of ${cell.findings.length}: ${outcome.replaceAll("_", " ")}`;
  const said = [["What", whatOf(finding)], ["Where", whereOf(fault)], otherPlaceFact(finding), ["Why", fault?.cause], ...accessFacts(fault), callFact(finding), ["Test", asCode(test)]];
  const excerpts = cell.excerpts.filter(({source}) => source === fault?.source || source === fault?.other?.source || fault?.cause?.includes(source));
  return element("div", {className: "finding"}, element("h3", {}, title), facts(said), excerptsOf(excerpts));
}

/** The lines around a cell's fault; or each of a command's findings, with its own. */
function evidenceOf(cell) {
  if (cell.findings.length === 0) return excerptsOf(cell.excerpts);
  const list = element("div");
  return [list, paged(list, cell.findings, 20, (finding) => findingOf(cell, finding))];
}

/** A regression comes before the cell's own result, which may well be a pass. */
function headlineOf(cell) {
  if (hasRegressed(cell) && kindOf(cell) !== "fail") return element("span", {className: "word fail"}, "✗ REGRESSION");
  return readingWord(cell);
}

const CHECKS = {
  every_access: "Every access of its kernels was checked.",
  guard_pages: "Only guard pages watched it, so a stray access that lands in another tensor can go unseen.",
  sanitizer: "Guard pages and compute-sanitizer watched it.",
  sync: "The bounds of each buffer were not checked.",
};

/** "races or unwritten reads" */
const uncheckedIn = (cells) =>
  Object.keys(HAZARDS)
    .filter((outcome) => cells.some((cell) => cell.unchecked.includes(outcome)))
    .map((outcome) => HAZARDS[outcome].plural)
    .join(" or ");

/** What --suppress hid in these cells, and the rules that matched nothing in any of them. */
function suppressedIn(cells) {
  const all = cells.map((cell) => cell.suppressed).filter(Boolean);
  if (all.length === 0) return [];
  const hidden = all.reduce((sum, {count}) => sum + count, 0);
  const hiding = all.filter(({count}) => count > 0).length;
  const unused = groupedBy(all.flatMap(({rules}) => rules), ({place, text}) => [place, text]).filter((uses) => uses.every(({count}) => count === 0));
  return [
    `--suppress hid ${counted(hidden, "finding")}${hiding > 1 ? ` in ${counted(hiding, "cell")}` : ""}.`,
    ...unused.map(([{place, text}]) => `${place}: this rule matched nothing: ${text}`),
  ];
}

/** A run from before `checks` is held to the least that it can have had. */
const checksOf = (cell) => cell.checks ?? (cell.device === "host" && !cell.impl.startsWith("py:") ? "every_access" : "guard_pages");
