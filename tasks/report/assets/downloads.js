// Saves what a card shows, for a reader who has the page and not the results folder.

import { element } from "controls";
import { cellsOf, colourScale, frameOf, keysOf, plain, stroke } from "plot";

const COLUMNS = ["panel", "title", "series", "x_label", "y_label", "x", "y", "low", "high", "frame", "value"];

/** The run, title and variant of what a card shows. */
function caption(view) {
  const { title, variant } = view.dataset;
  return [view.closest("[data-source]")?.dataset.source, title, ...Object.values(JSON.parse(variant))].filter(
    Boolean,
  );
}

const fileStem = (words) =>
  words
    .join(" ")
    .replaceAll("≠", "not")
    .replace(/[^\p{L}\p{N}]+/gu, "_")
    .slice(0, 150);

/** As `csv_text` in storage/tables.py: no text is taken for a formula. */
function csvCell(value) {
  if (typeof value === "string") return `"${value.replace(/^(?=\s*[=+@-])/, "'").replaceAll('"', '""')}"`;
  return Number.isFinite(value) ? Number(value.toPrecision(12)) : "";
}

function tableRows({ rows }) {
  const value = ({ className, localName, textContent: text }) =>
    localName === "td" && className === "number" ? Number(text) : text;
  return [...rows].map((row) => [...row.cells].map(value));
}

function figureRows(scene, frame) {
  const rows = scene.rows.flat().flatMap((plot, index) => {
    const row = (series, x, y, ...rest) => [
      ...[index + 1, plot.title, series, plot.x.label, plot.y.label],
      ...[plot.x.names[x] ?? x, plot.y.names[y] ?? y, ...rest],
    ];
    const points = ({ key, x, y, low, high }) =>
      x.map((at, i) => row(key.label, at, y[i], low?.[i], high?.[i], null, null));
    const cells = (grid) => {
      const values = frameOf(grid.values, frame);
      const label = grid.values.shape[0] > 1 ? scene.frame_labels[frame] : null;
      const places = grid.corners
        ? cellsOf(grid).map(({ centre }) => centre)
        : grid.y.flatMap((y) => grid.x.map((x) => ({ x, y })));
      return places.map(({ x, y }, at) => row(grid.bar.label, x, y, null, null, label, values[at]));
    };
    return [...plot.curves.flatMap(points), ...plot.grids.flatMap(cells)];
  });
  return [COLUMNS, ...rows];
}

export function saveNumbers({ view, scene, frame }) {
  const rows = scene ? figureRows(scene, frame) : tableRows(view.querySelector("table"));
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  element("a", { href, download: `${fileStem(caption(view))}.csv` }).click();
  URL.revokeObjectURL(href);
}

/** A panel's title, labels, legend and colour bar lie outside its Plotly chart, so a picture needs them added. */
export function savePicture({ host, plot, area }, { view, scene, frame }) {
  const unseen = { x: [null], y: [null] };
  const keys = keysOf(plot).map((key) => ({
    ...unseen,
    name: plain(key.label),
    mode: stroke(key).dash ? "lines" : "markers",
    line: stroke(key),
    marker: { color: key.colour, size: 8, symbol: key.style === "points" ? "circle" : "square" },
  }));
  const beside = (bars) => 1 + (8 + 90 * bars) / area.width;
  const bars = plot.grids.map(({ bar: { label, scale, limits } }, at) => {
    const title = { text: plain(label), side: "right" };
    const colorbar = { title, x: beside(at), thickness: 12, outlinewidth: 0, exponentformat: "power" };
    const marker = {
      color: limits,
      cmin: limits[0],
      cmax: limits[1],
      colorscale: colourScale(scale),
      colorbar,
    };
    return { ...unseen, mode: "markers", marker, showlegend: false };
  });
  const words = [...caption(view), scene.frame_labels[frame]].filter(Boolean);
  const margin = { l: 90, t: 72, b: 80, autoexpand: false };
  const width = Math.max(
    margin.l + area.width + 90 * bars.length + (keys.length ? 220 : 20),
    7 * words.join(" · ").length,
  );
  const height = area.height + margin.t + margin.b;
  const axis = (name) => ({
    ...host.layout[`${name}axis`],
    showticklabels: true,
    title: { text: plain(plot[name].label) },
  });
  const layout = {
    ...host.layout,
    title: {
      text: plain(plot.title || " "),
      subtitle: { text: plain(words.join(" · ")) },
      x: 0.02,
      y: 1 - 24 / height,
    },
    margin: { ...margin, r: width - margin.l - area.width },
    xaxis: axis("x"),
    yaxis: axis("y"),
    showlegend: true,
    legend: { x: beside(bars.length) },
  };
  const data = [...host.data.map((trace) => ({ ...trace, showlegend: false })), ...keys, ...bars];
  const options = {
    width,
    height,
    scale: 3,
    filename: fileStem([...words, plot.title]),
  };
  return Plotly.downloadImage({ data, layout }, options);
}
