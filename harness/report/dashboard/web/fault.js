// What happened in a cell, where and why.

function whereOf(fault) {
  if (!fault?.kernel && !fault?.source) return null;
  return element("span", {}, asCode(fault.kernel), fault.kernel && fault.source && " at ", asCode(fault.source));
}

const changeFacts = (cell) => cell.changes.map((change) => [change.regression ? "Regression" : "Change", `${change.kind}: ${change.text}`]);

const callFact = ({call_site: lines}) => ["Called at", lines.length > 0 && asCode(lines.join(", from "))];

function accessFacts(fault) {
  if (!fault) return [];
  const known = (value) => value !== null && value !== undefined;
  return [
    ["Thread", fault.thread && fault.block && `(${fault.thread}) of block (${fault.block})`],
    ["Buffer", known(fault.buffer_bytes) ? `${fault.buffer ?? "unnamed"}; ${size(fault.buffer_bytes)}` : fault.buffer],
    ["Offset", known(fault.byte_offset) && `${fault.access ?? "access"} at byte ${fault.byte_offset.toLocaleString("en")}`],
  ];
}

function faultFacts(cell) {
  if (cell.findings.length > 0) return [["Failed because", cell.failure], ["Since", failingSince(cell)]];
  const inputs = Object.entries(cell.inputs).map(([name, tensor]) => element("span", {className: "input"}, `${name} `, asCode(tensor)));
  return [
    ["What", cell.outcome !== "ok" && cell.message],
    ["Where", whereOf(cell.fault)],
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
  const {fault, message, outcome, test} = finding;
  const title = `Finding ${cell.findings.indexOf(finding) + 1} of ${cell.findings.length}: ${outcome.replaceAll("_", " ")}`;
  const said = [["What", message], ["Where", whereOf(fault)], ["Why", fault?.cause], ...accessFacts(fault), callFact(finding), ["Test", asCode(test)]];
  const excerpts = cell.excerpts.filter(({source}) => source === fault?.source || fault?.cause?.includes(source));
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
  sync: "Barriers and masks were checked, but not the bounds of each buffer.",
};

/** A run from before `checks` is held to the least that it can have had. */
const checksOf = (cell) => cell.checks ?? (cell.device === "host" && !cell.impl.startsWith("py:") ? "every_access" : "guard_pages");
