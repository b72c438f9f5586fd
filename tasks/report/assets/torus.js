// The torus tab: Plotly meshes of what torus/view.py packed.

import { unpack } from "blobs";
import { pause, Player, queued, whenSeen } from "controls";
import { colourBar } from "figure";
import { isosurface } from "isosurface";
import { colourScale } from "plot";

const EPSILONS = { facenormalsepsilon: 0, vertexnormalsepsilon: 0 };
const LIT = { ambient: 0.45, diffuse: 0.65, specular: 0.3, roughness: 0.5, fresnel: 0.1, ...EPSILONS };
const UNLIT = { ambient: 1, diffuse: 0, specular: 0 };
const range = (length) => Array.from({ length }, (_, at) => at);

/** A Plotly mesh of `copies` wedges side by side. */
function mesh({ points, triangles }, wedge, copies, style) {
  const [x, y, z] = range(3).map(() => new Float32Array(points.length * copies));
  const [i, j, k] = range(3).map(() => new Uint32Array(triangles.length * copies));
  for (const copy of range(copies)) {
    const [first, firstTriangle] = [copy * points.length, copy * triangles.length];
    points.forEach(([radius, height, angle], at) => {
      x[first + at] = radius * Math.cos(angle + copy * wedge);
      y[first + at] = radius * Math.sin(angle + copy * wedge);
      z[first + at] = height;
    });
    triangles.forEach(([a, b, c], at) => {
      i[firstTriangle + at] = first + a;
      j[firstTriangle + at] = first + b;
      k[firstTriangle + at] = first + c;
    });
  }
  return {
    type: "mesh3d",
    x,
    y,
    z,
    i,
    j,
    k,
    visible: i.length > 0,
    hoverinfo: "skip",
    lighting: LIT,
    lightposition: { x: 0, y: 0, z: 1e5 },
    ...style,
  };
}

const quadTriangles = (a, b, c, d) => [
  [a, b, c],
  [a, c, d],
];

function band([radii, heights], sweep, color) {
  const steps = Math.ceil(sweep / 0.05);
  const rows = radii.length;
  const points = range(steps + 1).flatMap((step) =>
    radii.map((radius, row) => [radius, heights[row], (sweep * step) / steps]),
  );
  const starts = range(steps * rows).filter((at) => (at + 1) % rows);
  const triangles = starts.flatMap((at) => quadTriangles(at, at + 1, at + rows + 1, at + rows));
  return mesh({ points, triangles }, 0, 1, { color, lighting: UNLIT });
}

/** A line that leaves the part shown is broken there; in one wedge it comes back in at the other side. */
function fieldLine([radii, heights, angles], period, sweep, color) {
  const points = angles.flatMap((angle, at) => {
    const turn = Math.floor(angle / period);
    const folded = angle - turn * period;
    const point =
      folded > sweep ? [] : [radii[at] * Math.cos(folded), radii[at] * Math.sin(folded), heights[at]];
    return turn === Math.floor(angles[at - 1] / period) ? [point] : [[], point];
  });
  const [x, y, z] = range(3).map((axis) => points.map((point) => point[axis] ?? null));
  return { type: "scatter3d", mode: "lines", x, y, z, line: { color, width: 3 }, hoverinfo: "skip" };
}

function poloidalCut({ corners: { data }, cut_limit: limit }, cut, frame) {
  const half = data.length / 2;
  const values = cut.data.subarray((frame * half) / 4, ((frame + 1) * half) / 4);
  const cells = range(half / 4).filter((cell) => !Number.isNaN(values[cell]));
  const points = range(half).map((at) => [data[at], data[half + at], -0.002]); // just in front of the tubes' ends
  const triangles = cells.flatMap((cell) => quadTriangles(...range(4).map((corner) => 4 * cell + corner)));
  const intensity = cells.flatMap((cell) => [values[cell], values[cell]]);
  const paint = {
    intensity,
    intensitymode: "cell",
    cmin: -limit,
    cmax: limit,
    colorscale: colourScale("diverging"),
  };
  return mesh({ points, triangles }, 0, 1, { ...paint, showscale: false, lighting: UNLIT });
}

function traces(scene, { field, extent, threshold, shown }, frame) {
  const { wedge, colours } = scene;
  const copies = scene.extents[extent];
  const sweep = copies * wedge;
  const tubes = (sign) => isosurface(scene.values[field], frame, sign, threshold, scene.nodes, wedge);
  const parts = {
    tubes: () => [1, -1].map((sign, at) => mesh(tubes(sign), wedge, copies, { color: colours.signs[at] })),
    bands: () => scene.bands.map((edge, at) => band(edge, sweep, colours.bands[at])),
    lines: () =>
      scene.lines.map((line) =>
        fieldLine(line, extent === "one wedge" ? wedge : 2 * Math.PI, sweep, colours.line),
      ),
    cut: () => [poloidalCut(scene, scene.cuts[field], frame)],
  };
  return shown.flatMap((name) => parts[name]().map((trace, at) => ({ ...trace, name, uid: name + at })));
}

/** From the front, so that the poloidal cut is in view; a narrow wedge is seen from closer and further round. */
function camera(sweep, reach) {
  const narrow = sweep < 2;
  const out = narrow ? 0.7 * reach : 0;
  const center = { x: out * Math.cos(sweep / 2), y: out * Math.sin(sweep / 2), z: narrow ? -0.03 : -0.16 };
  const [x, y, z] = narrow ? [1.3, -0.9, 0.35] : [0.75, -1.65, 0.85];
  return { center, eye: { x: center.x + x, y: center.y + y, z: center.z + z } };
}

function layout(scene, extent, stage) {
  const { data } = scene.corners;
  const bounds = (values) => [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const [, reach] = bounds(data.subarray(0, data.length / 2));
  const [bottom, top] = bounds(data.subarray(data.length / 2));
  const scale = Math.min(
    0.95 / (top - bottom),
    (0.7 * Math.min(1.3, stage.clientWidth / stage.clientHeight)) / reach,
  );
  const axis = (low, high) => ({ visible: false, showspikes: false, range: [low, high] });
  return {
    width: stage.clientWidth,
    height: stage.clientHeight,
    margin: { l: 0, r: 0, t: 0, b: 0 },
    paper_bgcolor: scene.colours.night,
    showlegend: false,
    scene: {
      xaxis: axis(-reach, reach),
      yaxis: axis(-reach, reach),
      zaxis: axis(bottom, top),
      aspectmode: "manual",
      aspectratio: { x: 2 * reach * scale, y: 2 * reach * scale, z: (top - bottom) * scale },
      camera: camera(scene.extents[extent] * scene.wedge, reach * scale),
      dragmode: "turntable",
      hovermode: false,
    },
  };
}

/** Plotly's scene as it is on screen. After a redraw, `stage.layout` no longer follows the reader's dragging. */
const liveScene = (stage) => stage._fullLayout?.scene?._scene;

/** Arrow keys orbit, and + and − zoom. */
function steer(stage, event) {
  const [turn, tilt, zoom] =
    {
      ArrowLeft: [-0.2, 0, 1],
      ArrowRight: [0.2, 0, 1],
      ArrowUp: [0, 0.15, 1],
      ArrowDown: [0, -0.15, 1],
      "+": [0, 0, 0.87],
      "=": [0, 0, 0.87],
      "-": [0, 0, 1.15],
    }[event.key] ?? [];
  if (!zoom || event.ctrlKey || event.metaKey || !liveScene(stage)) return;
  event.preventDefault();
  const { eye, center } = liveScene(stage).getCamera();
  const [x, y, z] = ["x", "y", "z"].map((axis) => eye[axis] - center[axis]);
  const azimuth = Math.atan2(y, x) + turn;
  const elevation = Math.min(1.5, Math.max(-1.5, Math.atan2(z, Math.hypot(x, y)) + tilt));
  const distance = zoom * Math.hypot(x, y, z);
  const flat = distance * Math.cos(elevation);
  const moved = {
    x: center.x + flat * Math.cos(azimuth),
    y: center.y + flat * Math.sin(azimuth),
    z: center.z + distance * Math.sin(elevation),
  };
  Plotly.relayout(stage, { "scene.camera": { center, eye: moved } });
}

function picked(card) {
  const inputs = card.querySelectorAll("select[data-key], input[data-key]:checked");
  return Object.fromEntries([...inputs].map((input) => [input.dataset.key, input.value]));
}

export function startTorus(card) {
  const stage = card.querySelector(".stage");
  const slider = card.querySelector(".threshold input");
  let scene, drawn, framed, webgl;
  const draw = queued(card, async () => {
    webgl ??= Boolean(document.createElement("canvas").getContext("webgl"));
    for (const part of card.querySelectorAll(".controls, .legend, .steering")) part.hidden = !webgl;
    card.querySelector(".notice").hidden = webgl;
    if (!webgl || !stage.clientWidth) return;
    if (!scene) {
      scene = await unpack(card.dataset.torus);
      const bar = { label: "cut (σ)", scale: "diverging", limits: [-scene.cut_limit, scene.cut_limit] };
      card.querySelector(".spacer").before(colourBar(bar));
    }
    const shown = [...card.querySelectorAll("[data-part]:checked")].map((box) => box.dataset.part);
    const choice = { ...picked(card), threshold: slider.valueAsNumber, shown };
    const frame = player.frameOf(scene.frame_labels);
    const state = JSON.stringify([choice, frame, stage.clientWidth]);
    if (state === drawn) return;
    drawn = state;
    slider.nextElementSibling.value = `${choice.threshold.toFixed(1)}σ`;
    await pause(20); // lets the controls, and at first the still, be painted
    const view = layout(scene, choice.extent, stage);
    if (framed === choice.extent) view.scene.camera = liveScene(stage)?.getCamera() ?? view.scene.camera;
    framed = choice.extent;
    const meshes = traces(scene, choice, frame);
    stage.querySelector(":scope > img")?.remove();
    await Plotly.react(stage, meshes, view, { displaylogo: false, modeBarButtons: [["toImage"]] });
    // Even with hover off, Plotly looks for the triangle under the pointer, and throws if a mesh has just shrunk.
    const picker = liveScene(stage)?.glplot.mouseListener;
    if (picker) picker.enabled = false;
  });
  const player = new Player(card, draw);
  card.addEventListener("input", draw);
  stage.addEventListener("keydown", (event) => steer(stage, event));
  whenSeen(card, draw);
}
