// Draws one panel of a scene (see scene.py) with Plotly.

import { colours } from "blobs";

const DASHES = { solid: "solid", dashed: "6px,3px", dotted: "2px,3px" };
const INK = "#444a52";

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const distinct = (items) =>
  items.filter((item, at) => items.findIndex((other) => same(item, other)) === at);
export const keysOf = (plot) =>
  distinct([...plot.curves, ...plot.marks].map(({ key }) => key).filter((key) => key.label));
export const stroke = (key, width = 2) => ({ color: key.colour, width, dash: DASHES[key.style] });

/** Plotly reads markup in text and templates in hover labels; a user's text is neither. */
export const plain = (text) => text.replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);

export function colourScale(name) {
  const steps = colours.scales[name].filter((_, index) => index % 5 === 0);
  return steps.map((colour, index) => [index / (steps.length - 1), colour]);
}

export function frameOf({ shape: [frames, rows, columns], data }, frame) {
  const start = Math.min(frame, frames - 1) * rows * columns;
  return data.subarray(start, start + rows * columns);
}

/** Shows a packed value down to the decimal place that was kept, and no further. */
const keptDigits = ({ exponent }) => (exponent <= 0 && exponent > -6 ? `.${-exponent}f` : ".9~e");

const place = (plot, axis, source) =>
  `${plain(plot[axis].label || axis)}: %{${source}${plot[axis].names.length ? "" : ":.6~g"}}`;

const named = (axis, positions) =>
  positions.map((at) => (axis.names.length ? plain(axis.names[at] ?? "") : at));

function heatmap(plot, grid, frame) {
  const values = frameOf(grid.values, frame);
  const [xs, ys] = [named(plot.x, grid.x), named(plot.y, grid.y)];
  const value = `<b>${plain(grid.bar.label)}: %{z:${keptDigits(grid.values)}}</b>`;
  return {
    type: "heatmap",
    x: grid.x_edges,
    y: grid.y_edges,
    z: ys.map((_, row) => values.subarray(row * xs.length, (row + 1) * xs.length)),
    // Plotly would report the middle of a cell, which on an uneven grid is not where its value lies.
    customdata: (grid.centres ??= ys.map((y) => xs.map((x) => [x, y]))),
    hovertemplate: `${value}<br>${place(plot, "x", "customdata[0]")}<br>${place(plot, "y", "customdata[1]")}<extra></extra>`,
    hoverongaps: false,
    colorscale: colourScale(grid.bar.scale),
    zmin: grid.bar.limits[0],
    zmax: grid.bar.limits[1],
    showscale: false,
  };
}

export function cellsOf({ corners: { data } }) {
  const half = data.length / 2;
  const corners = (start) => [...data.subarray(start, start + 4)];
  const mean = (values) => values.reduce((a, b) => a + b) / 4;
  return Array.from({ length: half / 4 }, (_, cell) => {
    const [x, y] = [corners(4 * cell), corners(half + 4 * cell)];
    return { x, y, centre: { x: mean(x), y: mean(y) } };
  });
}

/** Plotly has no curved mesh. So its cells are painted as a picture, under unseen points that carry the values. */
function meshPicture(plot, grid, frame, area) {
  const [[left, right], [bottom, top]] = [plot.x.range, plot.y.range];
  const canvas = Object.assign(document.createElement("canvas"), {
    width: 2 * area.width,
    height: 2 * area.height,
  });
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  const ramp = colours.scales[grid.bar.scale];
  const [low, high] = grid.bar.limits;
  const values = frameOf(grid.values, frame);
  cellsOf(grid).forEach(({ x, y }, cell) => {
    const share = Math.min(1, Math.max(0, (values[cell] - low) / (high - low)));
    pen.fillStyle = pen.strokeStyle = ramp[Math.round(share * (ramp.length - 1))] ?? colours.missing;
    pen.beginPath();
    x.forEach((_, k) =>
      pen.lineTo(
        (canvas.width * (x[k] - left)) / (right - left),
        (canvas.height * (top - y[k])) / (top - bottom),
      ),
    );
    pen.closePath();
    pen.fill();
    pen.stroke();
  });
  const box = { xref: "x", yref: "y", x: left, y: top, sizex: right - left, sizey: top - bottom };
  return { ...box, source: canvas.toDataURL(), sizing: "stretch", layer: "below" };
}

function meshPoints(plot, grid, frame) {
  const values = [...frameOf(grid.values, frame)];
  const centres = (axis) =>
    cellsOf(grid).map((cell, at) => (Number.isNaN(values[at]) ? null : cell.centre[axis]));
  const where = `${plain(plot.x.label)}: %{x:.3~g}<br>${plain(plot.y.label)}: %{y:.3~g}`;
  return {
    x: centres("x"),
    y: centres("y"),
    mode: "lines",
    line: { width: 0 },
    customdata: values,
    hovertemplate: `<b>${plain(grid.bar.label)}: %{customdata:${keptDigits(grid.values)}}</b><br>${where}<extra></extra>`,
  };
}

/** The outline of a band, closed wherever it has a gap. */
function bandOutline({ x, low, high }) {
  const stretches = [[]];
  x.forEach((_, i) =>
    [x[i], low[i], high[i]].includes(null) ? stretches.push([]) : stretches.at(-1).push(i),
  );
  const around = (out, back) =>
    stretches.flatMap((run) => [...run.map((i) => out[i]), ...run.map((i) => back[i]).reverse(), null]);
  return { x: around(x, x), y: around(low, high) };
}

function curveTraces(plot, curve, frame) {
  const { key, y, low, high } = curve;
  const x = curve.x.map((at) => (at === null ? null : at + curve.offset));
  const band = low ? " (%{customdata[1]:.4~g} to %{customdata[2]:.4~g})" : "";
  const value = `<b>${plain(key.label || plot.y.label)}: %{y:.4~g}</b>${band}`;
  const customdata = named(plot.x, curve.x).map((at, i) => [at, low?.[i], high?.[i]]);
  const trace = {
    x,
    y,
    customdata,
    hovertemplate: `${value}<br>${place(plot, "x", "customdata[0]")}<extra></extra>`,
  };
  const marker = { color: key.colour, size: 6, line: { color: "#fff", width: 0.5 } };
  const traces = [];
  if (key.style in DASHES) {
    const alone = y.map((_, i) => ((y[i - 1] ?? null) === null && (y[i + 1] ?? null) === null ? 5 : 0));
    const mode = alone.some((size, i) => size && y[i] !== null) ? "lines+markers" : "lines";
    if (low)
      traces.push({
        ...bandOutline(curve),
        mode: "none",
        fill: "toself",
        fillcolor: `${key.colour}33`,
        hoverinfo: "skip",
      });
    const line = stroke(key, curve.bold ? 5 : 2);
    traces.push({ ...trace, mode, line, marker: { ...marker, size: alone, opacity: 1 } });
  } else {
    const bars = { type: "bar", width: curve.width * 0.92, marker: { color: key.colour } };
    traces.push({ ...trace, ...(curve.width ? bars : { mode: "markers", marker }) });
    if (low) {
      const whiskers = {
        x: x.flatMap((at) => [at, at, null]),
        y: x.flatMap((_, i) => [low[i], high[i], null]),
      };
      traces.push({
        ...whiskers,
        mode: "lines",
        line: { color: curve.width ? INK : key.colour, width: 1.2 },
        hoverinfo: "skip",
      });
    }
  }
  if (plot.follows_frames) {
    const dot = { ...marker, size: 11, line: { color: "#fff", width: 1.5 } };
    traces.push({ x: [x[frame]], y: [y[frame]], mode: "markers", marker: dot, hoverinfo: "skip" });
  }
  return traces;
}

function shape({ key, axis, start, end }) {
  const other = axis === "x" ? "y" : "x";
  const across = {
    [`${axis}0`]: start,
    [`${axis}1`]: end,
    [`${other}ref`]: "paper",
    [`${other}0`]: 0,
    [`${other}1`]: 1,
  };
  return key.style === "span"
    ? { ...across, type: "rect", fillcolor: key.colour, opacity: 0.25, line: { width: 0 } }
    : { ...across, type: "line", line: stroke(key, 1.3) };
}

function axisLayout({ range, log, names }, pixels, framed) {
  const ticks = names.length ? { tickvals: names.map((_, at) => at), ticktext: names.map(plain) } : {};
  return {
    type: log ? "log" : "linear",
    range: log ? range.map(Math.log10) : [...range],
    nticks: Math.max(5, Math.round(pixels / 36)),
    tickangle: 0,
    ...ticks,
    ticks: "outside",
    ticklen: 3,
    exponentformat: "power",
    showgrid: !framed,
    gridcolor: "#eef0f3",
    zeroline: false,
    linecolor: "#9aa3af",
    mirror: framed,
  };
}

/** `area` is the size of the plot inside its margins; `labelled` says whether it shows its vertical axis;
 * `names` overrides the ticks along x. Series whose label is among `hidden` are left out. */
export function drawPlot({ host, plot, area, margin, labelled, names, save }, frame, hidden) {
  const shown = ({ key }) => !hidden.includes(key.label);
  const framed = plot.grids.length > 0;
  const curved = plot.grids.filter((grid) => grid.corners);
  const traces = [
    ...plot.grids.map((grid) => (grid.corners ? meshPoints : heatmap)(plot, grid, frame)),
    ...plot.curves.filter(shown).flatMap((curve) => curveTraces(plot, curve, frame)),
  ];
  const title = { text: labelled ? plain(plot.y.label) : "", font: { size: 12 }, standoff: 4 };
  const layout = {
    width: area.width + margin.l + margin.r,
    height: area.height + margin.t + margin.b,
    margin,
    font: { family: getComputedStyle(host).fontFamily, size: 11, color: INK },
    xaxis: { ...axisLayout(plot.x, area.width / 1.4, framed), ...names },
    yaxis: { ...axisLayout(plot.y, area.height, framed), title, showticklabels: labelled },
    plot_bgcolor: framed && !curved.length ? colours.missing : "#fff",
    shapes: plot.marks.filter(shown).map(shape),
    images: curved.map((grid) => meshPicture(plot, grid, frame, area)),
    hoverlabel: { bgcolor: "#fff", bordercolor: "#9aa3af", font: { color: "#1b1f24", size: 12 } },
    hovermode: "closest",
    hoverdistance: framed && !curved.length ? 3 : 20, // lines over an image would hide the cells near them
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must still scroll the page
    barmode: "overlay",
    showlegend: false,
    uirevision: 1,
  };
  const camera = { name: "save", title: "Save as PNG", icon: Plotly.Icons.camera, click: save };
  const config = { displaylogo: false, showTips: false, modeBarButtons: [[camera, "resetScale2d"]] };
  return Plotly.react(host, traces, layout, config);
}
