// The chart library, which is unpacked only when a chart is first wanted, and the memory chart.

let chartLibrary;

function loadChartLibrary() {
  chartLibrary ??= (async () => {
    const packed = Uint8Array.from(atob(byId("chart-library").textContent), (letter) => letter.charCodeAt(0));
    const source = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
    document.head.append(element("script", {textContent: source}));
  })();
  return chartLibrary;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const axis = (title, more) => ({
  title: {text: title},
  gridcolor: colour("rule"),
  zerolinecolor: colour("quiet"),
  automargin: true,
  rangemode: "tozero",
  ...more,
});

async function drawChart(container, traces, layout) {
  await loadChartLibrary();
  if (!container.isConnected) return;
  const common = {
    paper_bgcolor: colour("paper"),
    plot_bgcolor: colour("paper"),
    font: {color: colour("ink"), family: "system-ui, sans-serif"},
    margin: {l: 45, r: 15, t: 30, b: 35},
    legend: {orientation: "h", x: 0, xref: "container", y: 0, yref: "container", yanchor: "bottom", traceorder: "normal"},
    hoverlabel: {namelength: -1},
  };
  // Named one by one, so that a newer library cannot add a button that uploads the chart.
  const modeBarButtons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
  await Plotly.react(container, traces, {...common, ...layout}, {responsive: true, displaylogo: false, modeBarButtons});
}

/** The step curve of column `column`, which is 1 for tensors and 2 for the pool. */
function stepTrace(curve, column, unit, name, line, more) {
  return {
    name: plain(name),
    mode: "lines",
    line: {shape: "hv", ...line},
    x: curve.map((point) => point[0]),
    y: curve.map((point) => point[column] / unit.bytes),
    text: curve.map((point) => size(point[column])),
    hovertemplate: `%{text} at ${unit.when}`,
    ...more,
  };
}

/** The same memory, with each point's number in place of its time. A launch falls between two points. */
function byEvents(memory) {
  const last = memory.curve.length - 1;
  const placeOfLaunch = (seconds) => Math.min(memory.curve.findLastIndex((point) => point[0] <= seconds) + 0.5, last);
  return {
    ...memory,
    curve: memory.curve.map(([, ...sizes], index) => [index, ...sizes]),
    launches: memory.launches.map(([seconds, ...rest]) => [placeOfLaunch(seconds), ...rest]),
  };
}

/** The pool with the driver's reservation on top, from the launch that asked for it. */
function curveWithDriver(memory) {
  const from = memory.launches.find((launch) => launch[2] === memory.local_bytes_per_thread)?.[0] ?? 0;
  const before = memory.curve.filter((point) => point[0] <= from).at(-1) ?? [from, 0, 0];
  const later = [[from, 0, before[2]], ...memory.curve.filter((point) => point[0] > from)];
  return [[from, 0, before[2]], ...later.map(([seconds, , pool]) => [seconds, 0, pool + memory.driver_reserved])];
}

function tracesOf({cell, name, tint, dash}, memory, unit, launchLevel) {
  const color = colour(tint);
  const traces = [
    stepTrace(memory.curve, 2, unit, `${name}: pool`, {color, dash, width: dash === "solid" ? 3 : 2}),
    stepTrace(memory.curve, 1, unit, `${name}: tensors`, {color, dash, width: 1}, {opacity: 0.7}),
  ];
  if (memory.driver_reserved > 0) {
    const title = `${name}: pool + driver's ${size(memory.driver_reserved)}`;
    traces.push(stepTrace(curveWithDriver(memory), 2, unit, title, {color, dash: dash === "solid" ? "dot" : "dashdot", width: 2}));
  }
  if (memory.launches.length > 0) {
    traces.push({
      name: plain(`${name}: launches`),
      mode: "markers",
      marker: {color, size: 9, symbol: dash === "solid" ? "triangle-up" : "triangle-up-open"},
      x: memory.launches.map((launch) => launch[0]),
      y: memory.launches.map(() => launchLevel),
      text: memory.launches.map((launch) => plain(launch[1])),
      hovertemplate: `%{text} at ${unit.when}`,
    });
  }
  if (cell.outcome !== "ok") {
    const [end, , pool] = memory.curve.at(-1);
    const held = pool + (memory.driver_reserved ?? 0);
    const wanted = held + (memory.request ?? 0);
    if (memory.request) {
      const title = `${name}: the request for ${size(memory.request)}`;
      traces.push(stepTrace([[end, 0, held], [end, 0, wanted]], 2, unit, title, {color, dash: "dot", width: 5}));
    }
    traces.push({
      name: plain(`${name}: ${outcomeOf(cell)}`),
      mode: "markers",
      marker: {color, size: 17, symbol: dash === "solid" ? "x" : "x-open", line: {color: colour("ink"), width: 1.5}},
      x: [end],
      y: [wanted / unit.bytes],
      hovertemplate: `at ${unit.when}`,
    });
  }
  return traces;
}

/** What the limit leaves for the pool and the driver. */
const roomIn = (cell) => cell.memory_limit - cell.memory.context - cell.memory.resident;
const limitIsNear = (cell, series) => cell.outcome === "out_of_memory" || roomIn(cell) < 3 * Math.max(...series.map((one) => heightOf(one.cell)));

/** Each of `series` is {cell, name, tint, dash}. The limit is `cell`'s. */
function drawMemory(container, cell, series, scaleToLimit, inEvents) {
  const room = roomIn(cell);
  const top = Math.max(...series.map((one) => heightOf(one.cell)), scaleToLimit ? room : 0, 1);
  const unit = {...unitFor(top), when: inEvents ? "event %{x:.0f}" : "%{x:.3f} s"};
  const held = cell.memory_limit - room;
  const limit = `limit ${size(cell.memory_limit)}${held > 0 ? `, less ${size(held)} held elsewhere` : ""}`;
  const level = Math.max(room, 0) / unit.bytes;
  const where = room <= top ? {y: level, text: limit} : {y: 1, yref: "paper", text: `↑ ${limit}`};
  const bases = [...new Set(series.map((one) => basisOf(one.cell)))].join(" and ");
  const row = (0.045 * top) / unit.bytes; // each series marks its launches in a row of its own, below the axis
  // The first series lies over the second.
  const traces = series.flatMap((one, index) => {
    const memory = inEvents ? byEvents(one.cell.memory) : one.cell.memory;
    return tracesOf(one, memory, unit, -(index + 1) * row).map((trace) => ({...trace, zorder: -index}));
  });
  const seconds = {modelled: "seconds on the host, with checks", simulated: "seconds on the virtual GPU", measured: "seconds"}[basisOf(cell)];
  return drawChart(container, traces, {
    xaxis: axis(inEvents ? "events: the points of each curve, in order" : seconds),
    yaxis: axis(`${unit.name}, ${bases}`, {range: [-(series.length + 0.7) * row, (1.12 * top) / unit.bytes]}),
    shapes: [{type: "line", xref: "paper", x0: 0, x1: 1, y0: level, y1: level, line: {color: colour("ink"), width: 2, dash: "longdash"}}],
    annotations: [{xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", showarrow: false, ...where}],
  });
}
