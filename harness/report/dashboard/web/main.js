// Puts the page together.

function describeRun(run) {
  const parts = [labelOf(run), run.environment.project_branch, commitOf(run), run.environment.started];
  return parts.filter(Boolean).join(" · ");
}

function followLink() {
  // A browser may spell a fragment's escapes differently from how the link had them.
  let key = "";
  try {
    key = location.hash.slice(1).split("/").map(decodeURIComponent).map(encodeURIComponent).join("/");
  } catch {
    // It is no cell's link.
  }
  showDetail(BY_KEY.get(key));
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  followLink();
}

const against = DATA.comparison ? `, against ${describeRun(DATA.runs[0])}` : "";
byId("about").append(element("strong", {}, "recrash"), ` · ${describeRun(DATA.runs[NEWEST])}${against}`);
for (const run of DATA.comparison ? DATA.runs : [DATA.runs[NEWEST]]) {
  byId("environment").append(element("h3", {}, labelOf(run)), facts([["recrash", [run.version, run.commit].filter(Boolean).join(" at ")], ...Object.entries(run.environment)]));
}
if (DATA.runs.length === 1) byId("status").lastElementChild.remove();

showVerdict();
if (DATA.history) showVersions();
showOverview();
showMatrix();
byId("filters").oninput = showMatrix;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("detail").oncancel = leaveDetail;
byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
addEventListener("hashchange", followLink);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
prefersDark.onchange();
