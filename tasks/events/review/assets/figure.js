// Draws label lanes above traces and spectrograms, all on one time axis.

import { ABSENT, PRESENT, STATES, isSingle } from "./intervals.js";

export const COLOURS = {
  absent: "#dfe3e8", present: "#009e73", uncertain: "#e69f00", "not observable": "#555e6b",
  L: "#56b4e9", H: "#d55e00", QH: "#cc79a7", WPQH: "#882255",
};
const LINES = ["#0072b2", "#d55e00", "#332288"];
const [LANE_PIXELS, GAP] = [22, 0.02];

/** Plotly reads markup in text; a user's text is none. */
const plain = (text) => text.replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);

export const colourName = (row) =>
  row.state === PRESENT && Object.hasOwn(COLOURS, row.category) ? row.category : STATES[row.state];

function laneTraces({ name, intervals }, lane) {
  const hover = (rows) => ({
    hoverinfo: "text",
    hovertext: rows.map((row) =>
      [`${name}: ${STATES[row.state]} ${row.category} ${row.start}–${row.end} ms`, row.remark].filter(Boolean).map(plain).join("<br>")),
    y: rows.map(() => lane),
  });
  const stretches = intervals.filter((row) => !isSingle(row)).sort((a, b) => a.state - b.state);
  const singles = intervals.filter(isSingle);
  const colour = (row) => COLOURS[colourName(row)];
  const tick = { symbol: "line-ns-open", size: 11, color: singles.map((row) => (row.state === PRESENT ? "#1b1f24" : colour(row))) };
  return [
    { ...hover(stretches), type: "bar", orientation: "h", width: 0.8, marker: { color: stretches.map(colour) },
      base: stretches.map((row) => row.start), x: stretches.map((row) => row.end - row.start) },
    { ...hover(singles), mode: "markers", x: singles.map((row) => row.start), marker: tick },
  ];
}

function panelTraces({ lines, image }, yaxis) {
  if (image) return [{ ...image, type: "heatmap", yaxis, colorscale: "Viridis", showscale: false, hoverinfo: "x+y" }];
  return lines.map(({ name, x, y }, index) => (
    { x, y, yaxis, name: plain(name), mode: "lines", line: { width: 1, color: LINES[index] }, hoverinfo: "x+y+name" }));
}

/** Your labels tint the traces, and are outlined on spectrograms, whose colours must stay true. */
function shading(intervals, panels, top) {
  const path = intervals.filter(isSingle).map((row) => `M${row.start},0L${row.start},${top}`).join("");
  const singles = { type: "path", path, yref: "paper", line: { color: "#1b1f2440", width: 1 }, layer: "below" };
  const stretches = intervals.filter((row) => row.state !== ABSENT && !isSingle(row)).flatMap((row) => {
    const [colour, box] = [COLOURS[colourName(row)], { type: "rect", x0: row.start, x1: row.end, y0: 0, y1: 1 }];
    const outlines = panels.flatMap(({ image }, index) =>
      (image ? [{ ...box, yref: `y${index + 2} domain`, line: { color: "#fff", width: 1, dash: "dot" } }] : []));
    return [{ ...box, yref: "paper", y1: top, fillcolor: colour, opacity: 0.16, line: { width: 0 }, layer: "below" }, ...outlines];
  });
  return path ? [...stretches, singles] : stretches;
}

export function draw(host, { lanes, panels, range, dragmode }) {
  const top = 1 - Math.min(0.5, (LANE_PIXELS * lanes.length) / host.clientHeight);
  const frame = { fixedrange: true, zeroline: false, showgrid: false, linecolor: "#9aa3af", ticks: "outside", ticklen: 3 };
  const layout = {
    margin: { l: 68, r: 8, t: 4, b: 40 },
    font: { family: getComputedStyle(host).fontFamily, size: 11, color: "#444a52" },
    xaxis: { ...frame, fixedrange: false, range: [...range], title: { text: "time (ms)" }, anchor: `y${panels.length ? panels.length + 1 : ""}` },
    yaxis: { ...frame, domain: [top, 1], range: [lanes.length - 0.5, -0.5], automargin: true,
      tickvals: lanes.map((_, lane) => lane), ticktext: lanes.map(({ name }) => plain(name.slice(0, 24))) },
    shapes: shading(lanes[0].intervals, panels, top - GAP),
    barmode: "overlay", showlegend: false, dragmode, selectdirection: "h", selections: [], annotations: [],
  };
  const heights = panels.map((panel, index) => (panel.image || index === 0 ? 2 : 1));
  const unit = top / heights.reduce((a, b) => a + b, 0);
  let edge = top;
  panels.forEach((panel, index) => {
    const domain = [Math.max(0, edge - heights[index] * unit), edge - GAP];
    const title = { text: plain(panel.unit), font: { size: 11 } };
    const corner = { xref: "paper", yref: "paper", x: 0, y: domain[1], xanchor: "left", yanchor: "top" };
    layout.annotations.push({ ...corner, text: plain(panel.name), showarrow: false, bgcolor: "#ffffffd9" });
    layout[`yaxis${index + 2}`] = { ...frame, domain, title, exponentformat: "power", nticks: 5 };
    edge = domain[0];
  });
  const traces = [...lanes.flatMap(laneTraces), ...panels.flatMap((panel, index) => panelTraces(panel, `y${index + 2}`))];
  return Plotly.react(host, traces, layout, { displayModeBar: false, responsive: true, showTips: false, doubleClick: false });
}
