// Lays a scene's panels out for the width at hand, with their legends and colour bars.

import { colours } from "blobs";
import { element } from "controls";
import { distinct, keysOf, plain, same } from "plot";

const LETTER = 6.5;
const NARROWEST = { image: 104, curves: 250 };
const barsOf = (plots) => distinct(plots.flatMap((plot) => plot.grids.map((grid) => grid.bar)));

function short(number) {
  const rounded = Number(number.toPrecision(3));
  return (Math.abs(rounded) >= 1e5 ? rounded.toExponential() : String(rounded)).replace(/^-/, "−");
}

export function colourBar({ label, scale, limits }) {
  const strip = element("i", { style: `background: linear-gradient(90deg, ${colours.scales[scale]})` });
  const ramp = element("span", { className: "ramp" }, short(limits[0]), strip, short(limits[1]));
  return element("span", { className: "colour-bar" }, label, ramp);
}

function legend(keys, bars) {
  const swatch = ({ style, colour }) =>
    element("i", { className: `swatch ${style}`, style: `color: ${colour}` });
  return element(
    "div",
    { className: "legend" },
    ...bars.map(colourBar),
    ...keys.map((key) =>
      element(
        "button",
        { value: key.label, ariaPressed: "true", title: "Show or hide" },
        swatch(key),
        key.label,
      ),
    ),
  );
}

/** Splits a row that is too long for `width` into lines of even length. */
function lines(row, width, columns) {
  const [images, curves] = [true, false].map((kind) => row.filter((plot) => plot.grids.length > 0 === kind));
  const fitting = Math.max(1, Math.floor((width - 44) / NARROWEST[curves.length ? "curves" : "image"]));
  if (images.length && curves.length && fitting < row.length)
    return [images, curves].flatMap((part) => lines(part, width, columns));
  const slots = curves.length ? row.length : columns; // images keep one size
  const length = Math.ceil(slots / Math.ceil(slots / fitting));
  return row.flatMap((_, at) => (at % length ? [] : [{ plots: row.slice(at, at + length), slots: length }]));
}

/** Names along x are wrapped if their words fit, and slanted if not. */
function fitNames(panel) {
  const { names } = panel.plot.x;
  const letters = Math.max(1, Math.floor(panel.area.width / names.length / LETTER));
  const wrapped = names.map(
    (name) => name.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S+`, "g")) ?? [],
  );
  const slanted = wrapped.flat().some((line) => line.length > letters);
  const longest = (lists) => Math.max(...lists.map((list) => list.length));
  panel.names = slanted
    ? { tickangle: -60 }
    : { ticktext: wrapped.map((name) => name.map(plain).join("<br>")) };
  panel.margin.b = slanted ? 16 + LETTER * longest(names) : 8 + 14 * longest(wrapped);
}

function measure({ plots, slots }, width, tallest) {
  const panels = plots.map((plot, at) => {
    const labelled = at === 0 || !same(plot.y, plots[at - 1].y);
    const names = Math.max(0, ...plot.y.names.map((name) => name.length));
    const largest = Math.max(...plot.y.range.map(Math.abs));
    const ticks = names ? LETTER * names : largest >= 1e4 || largest < 0.02 ? 56 : 30;
    const left = labelled ? Math.min(width / 2, 30 + ticks) : 10;
    const [across, up] = [plot.x.range, plot.y.range].map(([low, high]) => Math.abs(high - low));
    return {
      plot,
      labelled,
      shape: plot.equal_aspect ? across / up : 0,
      margin: { l: left, r: 12, t: 6, b: 22 },
    };
  });
  const room =
    panels.reduce((left, { margin }) => left - margin.l - margin.r, width) - 22 * (slots - plots.length);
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
  for (const panel of panels) if (panel.plot.x.names.length) fitNames(panel);
  return panels;
}

/** Whether a reader can tell these bars apart without seeing which panel each belongs to. */
const unmistakable = (bars) => distinct(bars.map((bar) => bar.scale)).length === bars.length;

function panelElement(panel, keys, bars) {
  const { plot, area, margin } = panel;
  const style = `margin-left: ${margin.l - margin.r}px`;
  panel.host = element("div", { className: "plot", style: `height: ${area.height + margin.t + margin.b}px` });
  return element(
    "figure",
    { className: "panel", style: `width: ${area.width + margin.l + margin.r}px` },
    element("figcaption", { style }, plot.title),
    panel.host,
    element("div", { style }, element("div", { className: "x-label" }, plot.x.label), legend(keys, bars)),
  );
}

/** Fills `view` with empty panels, and returns what `drawPlot` needs for each. */
export function layOut(view, scene) {
  const width = view.clientWidth;
  const columns = Math.max(...scene.rows.map((row) => row.length));
  const tallest = scene.rows.length > 1 ? 220 : 300;
  const rows = scene.rows
    .flatMap((row) => lines(row, width, columns))
    .map((line) => measure(line, width, tallest));
  // A colour bar goes above the figure if it can, else below its row, else below its panel.
  const all = barsOf(scene.rows.flat());
  const onTop = unmistakable(all);
  const below = rows.map((panels) => panels.map(({ plot }) => (onTop ? [] : barsOf([plot]))));
  const rowElements = (panels, at) => {
    const bars = same(below[at], below[at + 1]) ? panels.map(() => []) : below[at];
    const together = unmistakable(distinct(bars.flat()));
    const build = (panel, column) =>
      panelElement(panel, scene.legend.length ? [] : keysOf(panel.plot), together ? [] : bars[column]);
    return [
      element("div", { className: "row" }, ...panels.map(build)),
      legend([], together ? distinct(bars.flat()) : []),
    ];
  };
  view.replaceChildren(legend(scene.legend, onTop ? all : []), ...rows.flatMap(rowElements));
  view.style.minHeight = "";
  return rows.flat();
}
