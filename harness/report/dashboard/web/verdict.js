// The page's one sentence, and what a reader must know to trust it.

/** @returns {[string, string]} A class, and the sentence. */
function verdict() {
  if (DATA.comparison) return [DATA.comparison.passes ? "pass" : "fail", DATA.comparison.verdict];
  if (DATA.runs[NEWEST].incomplete) return ["fail", `The run is incomplete: ${DATA.runs[NEWEST].incomplete}`];
  const count = (wanted) => CELLS.filter(wanted).length;
  const [passed, skips] = ["pass", "skip"].map((status) => count((cell) => cell.status === status));
  const earlier = count((cell) => cell.run !== NEWEST);
  const skipped = (skips > 0 ? `; ${skips} skipped` : "") + (earlier > 0 ? `; ${earlier} from earlier runs` : "");
  const failing = CASES.filter((entry) => isBad(entry.lead));
  if (CELLS.length === 1 && CELLS[0].findings.length > 0) return ["fail", `${counted(CELLS[0].findings.length, "finding")} on the virtual GPU`];
  if (failing.length > 0) {
    const which = failing.length === 1 ? failing[0].lead.case : `${failing.length} of ${counted(CASES.length, "case")}`;
    return ["fail", `${which} failed, in ${count(isBad)} of ${counted(CELLS.length, "cell")}${skipped}`];
  }
  const bare = leastBy(CELLS.filter((cell) => cell.status === "fail"), rankOf); // of a fixture that has no case
  if (bare) return ["reproduced", (bare.reading === "reproduced" ? `Reproduced: ${outcomeOf(bare)}` : "The input was refused") + skipped];
  if (passed === 0) return ["skip", `Nothing ran${skipped}`];
  const shown = CASES.filter((entry) => entry.lead.reading === "reproduced").length;
  const crashes = shown > 0 ? `${shown} ${shown === 1 ? "crash" : "crashes"} reproduced; ` : "";
  return [skips > 0 ? "skip" : "pass", `${crashes}${counted(passed, "cell")} passed, none failed${skipped}`];
}

function notices() {
  const ran = CELLS.filter((cell) => cell.outcome !== "skipped");
  const onHost = ran.filter((cell) => basisOf(cell) === "modelled");
  const has = (basis) => ran.some((cell) => basisOf(cell) === basis);
  const guarded = [...new Set(onHost.filter((cell) => checksOf(cell) === "guard_pages").map((cell) => cell.impl))];
  const others = onHost.some((cell) => checksOf(cell) === "every_access") ? " The others had every access checked." : "";
  const checks = guarded.length === 0 ? " with every access checked." : `. Only guard pages watched ${guarded.slice(0, 5).join(", ")}${guarded.length > 5 ? " and more" : ""}.${others}`;
  const earlier = CELLS.filter((cell) => cell.run !== NEWEST).length;
  const turnedOff = uncheckedIn(ran.filter((cell) => cell.device === "virtual"));
  const shard = DATA.runs[NEWEST].shard;
  return [
    onHost.length > 0 && [badge("modelled"), ` Kernels ran on a CPU${checks} Memory comes from a model of each GPU.`],
    has("simulated") && [badge("simulated"), " Kernels ran on the virtual GPU, and ATen's own ops on a CPU. Memory is that of PyTorch's allocator on a virtual card."],
    has("measured") && [badge("measured"), " Kernels ran on a GPU, and memory was measured there."],
    CELLS.some((cell) => cell.virtual_command) && "The host cannot see races or unwritten reads. A replay with --device virtual can.",
    turnedOff && `The virtual GPU did not look for ${turnedOff}.`,
    ...suppressedIn(CELLS),
    CELLS.some((cell) => cell.memory.lower_bound) && "A peak marked + is a lower bound, since the op did not finish.",
    CELLS.some(isEstimated) && "A peak marked ~ includes a driver's reservation that is estimated from the host's stack.",
    CELLS.some((cell) => cell.sampled) && "Of a sampled result only some values were compared. --full compares all.",
    shard && `This is only shard ${shard.join(" of ")}.`,
    earlier > 0 && `† The newest run lacks ${counted(earlier, "cell")}. Each is shown as it last ran.`,
  ].filter(Boolean);
}

function showDifferences({differences, warnings}) {
  const shown = (name, value) => (name.endsWith("_commit") ? shortCommit(value) : value);
  const pairs = differences.map(([name, base, now]) => [name, `${shown(name, base)} → ${shown(name, now)}`]);
  const summary = element("summary", {}, `${counted(pairs.length, "difference")} between the two environments`);
  byId("differences").append(
    pairs.length === 0 ? element("p", {className: "quiet"}, "The two environments are the same.") : element("details", {open: pairs.length <= 6}, summary, facts(pairs)),
    ...warnings.map((warning) => element("p", {className: "notice"}, element("strong", {}, `Warning: ${warning}.`))),
  );
}

function showVerdict() {
  const [kind, sentence] = verdict();
  Object.assign(byId("verdict"), {className: kind, textContent: `${SIGNS[kind]} ${sentence}`});
  document.title = `${SIGNS[kind]} ${labelOf(DATA.runs[NEWEST])} - recrash`;
  byId("notices").append(...notices().map((notice) => element("p", {className: "notice quiet"}, notice)));
  if (DATA.comparison) showDifferences(DATA.comparison);
}
