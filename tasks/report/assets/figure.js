// Lays a scene's panels out for the width at hand, with their legends and colour bars.

import { colours } from "blobs";
import { element } from "controls";

const NARROWEST = { image: 84, curves: 190 };
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const distinct = (items) => items.filter((item, at) => items.findIndex((other) => same(item, other)) === at);
const barsOf = (plots) => distinct(plots.flatMap((plot) => plot.grids.map((grid) => grid.bar)));
const keysOf = (plot) =>
  distinct([...plot.curves, ...plot.marks].map(({ key }) => key).filter((key) => key.label));

function short(number) {
  const rounded = Number(number.toPrecision(3));
  return (Math.abs(rounded) >= 1e5 ? rounded.toExponential() : String(rounded)).replace(/^-/, "−");
}

function legend(keys, bars) {
  const swatch = ({ style, colour }) =>
    element("i", { className: `swatch ${style}`, style: `color: ${colour}` });
  const ramp = ({ scale, limits }) => {
    const strip = element("i", { style: `background: linear-gradient(90deg, ${colours.scales[scale]})` });
    return element("span", { className: "ramp" }, short(limits[0]), strip, short(limits[1]));
  };
  return element(
    "div",
    { className: "legend" },
    ...bars.map((bar) => element("span", { className: "colour-bar" }, bar.label, ramp(bar))),
    ...keys.map((key) => element("span", {}, swatch(key), key.label)),
  );
}

/** Splits a row that is too long for `width` into lines of even length. */
function lines(row, width) {
  const narrowest = row.every((plot) => plot.grids.length) ? NARROWEST.image + 20 : NARROWEST.curves + 60;
  const fitting = Math.max(1, Math.floor((width - 44) / narrowest));
  const length = Math.ceil(row.length / Math.ceil(row.length / fitting));
  return row.flatMap((_, at) => (at % length ? [] : [{ plots: row.slice(at, at + length), slots: length }]));
}

function measure({ plots, slots }, width, tallest) {
  const panels = plots.map((plot, at) => {
    const labelled = at === 0 || !same(plot.y, plots[at - 1].y);
    const names = Math.max(0, ...plot.y.names.map((name) => name.length));
    const left = labelled ? Math.min(width / 2, Math.max(60, 30 + 6.5 * names)) : 10;
    const [across, up] = [plot.x.range, plot.y.range].map(([low, high]) => Math.abs(high - low));
    return {
      plot,
      labelled,
      shape: plot.equal_aspect ? across / up : 0,
      margin: { l: left, r: 10, t: 6, b: 22 },
    };
  });
  const room =
    panels.reduce((left, { margin }) => left - margin.l - margin.r, width) - 20 * (slots - plots.length);
  const share = room / slots;
  const shaped = panels.filter((panel) => panel.shape);
  for (const panel of shaped) {
    const height = Math.floor(Math.min(460, share / panel.shape));
    panel.area = { width: Math.floor(height * panel.shape), height };
  }
  const rest = shaped.reduce((left, panel) => left - panel.area.width, room) / (slots - shaped.length);
  const usual = Math.floor(Math.min(tallest, Math.max(170, 0.8 * rest)));
  const height = Math.max(usual, ...shaped.map((panel) => panel.area.height));
  for (const panel of panels) panel.area ??= { width: Math.floor(rest), height };
  return panels;
}

/** Fills `view` with empty panels, and returns what `drawPlot` needs for each. */
export function layOut(view, scene) {
  const width = view.clientWidth;
  const bars = barsOf(scene.rows.flat());
  const shared = distinct(bars.map((bar) => bar.scale)).length === bars.length;
  const tallest = scene.rows.length > 1 ? 220 : 300;
  const rows = scene.rows.flatMap((row) => lines(row, width)).map((line) => measure(line, width, tallest));
  const build = (panel) => {
    const { plot, area, margin } = panel;
    const style = `margin-left: ${margin.l - margin.r}px`;
    panel.host = element("div", {
      className: "plot",
      style: `height: ${area.height + margin.t + margin.b}px`,
    });
    const own = legend(scene.legend.length ? [] : keysOf(plot), shared ? [] : barsOf([plot]));
    return element(
      "figure",
      { className: "panel", style: `width: ${area.width + margin.l + margin.r}px` },
      element("figcaption", { style }, plot.title),
      panel.host,
      element("div", { style }, element("div", { className: "x-label" }, plot.x.label), own),
    );
  };
  view.replaceChildren(
    legend(scene.legend, shared ? bars : []),
    ...rows.map((panels) => element("div", { className: "row" }, ...panels.map(build))),
  );
  view.style.minHeight = "";
  return rows.flat();
}
