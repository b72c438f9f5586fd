// Isosurfaces of a volume in field-line coordinates (see torus/volume.py), folded into one wedge.

const LONGEST_CHORD = (9 * Math.PI) / 180;

/** Linear interpolation of `nodes` (R, Z, twist) at a fractional plane and row, held at the edges. */
function locate({ shape: [, planes, rows], data }, plane, row) {
  const [y, x] = [Math.min(Math.max(plane, 0), planes - 1), Math.min(Math.max(row, 0), rows - 1)];
  const [y0, x0, y1, x1] = [Math.floor(y), Math.floor(x), Math.ceil(y), Math.ceil(x)];
  return [0, 1, 2].map((part) => {
    const along = (at) =>
      data[(part * planes + at) * rows + x0] * (1 - x + x0) +
      data[(part * planes + at) * rows + x1] * (x - x0);
    return along(y0) * (1 - y + y0) + along(y1) * (y - y0);
  });
}

/**
 * Naive surface nets: a point in each cell that the surface crosses, and a quad round each edge that it crosses.
 * α is periodic; beyond the plates and the radial edges the volume counts as empty, which closes the tubes.
 */
function surfaceNet({ shape: [, planes, rows, turns], data }, frame, sign, threshold, nodes, wedge) {
  const excess = (y, x, a) =>
    y < 0 || x < 0 || y >= planes || x >= rows
      ? -threshold
      : sign * data[((frame * planes + y) * rows + x) * turns + ((a + turns) % turns)] - threshold;
  const points = [];
  const known = new Map();
  function pointIn(y, x, a) {
    const key = ((y + 1) * (rows + 1) + x + 1) * (turns + 1) + a + 1;
    if (known.has(key)) return known.get(key);
    const corners = [0, 1, 2, 3, 4, 5, 6, 7].map((c) =>
      excess(y + (c & 1), x + ((c >> 1) & 1), a + (c >> 2)),
    );
    const sum = [0, 0, 0];
    let crossings = 0;
    for (let c = 0; c < 8; c++) {
      for (let axis = 0; axis < 3; axis++) {
        const [from, to] = [corners[c], corners[c | (1 << axis)]];
        if (from > 0 === to > 0) continue;
        crossings++;
        for (let k = 0; k < 3; k++) sum[k] += k === axis ? from / (from - to) : (c >> k) & 1;
      }
    }
    const [radius, height, twist] = locate(nodes, y + sum[0] / crossings, x + sum[1] / crossings);
    known.set(key, points.length);
    return points.push([radius, height, twist + ((a + sum[2] / crossings) * wedge) / turns]) - 1;
  }
  const quads = [];
  for (let y = -1; y < planes; y++) {
    for (let x = -1; x < rows; x++) {
      for (let a = 0; a < turns; a++) {
        const inside = excess(y, x, a) > 0;
        const add = (...quad) => quads.push(inside ? quad : quad.reverse());
        if (inside !== excess(y + 1, x, a) > 0)
          add(pointIn(y, x, a), pointIn(y, x - 1, a), pointIn(y, x - 1, a - 1), pointIn(y, x, a - 1));
        if (inside !== excess(y, x + 1, a) > 0)
          add(pointIn(y, x, a), pointIn(y, x, a - 1), pointIn(y - 1, x, a - 1), pointIn(y - 1, x, a));
        if (inside !== excess(y, x, a + 1) > 0)
          add(pointIn(y, x, a), pointIn(y - 1, x, a), pointIn(y - 1, x - 1, a), pointIn(y, x - 1, a));
      }
    }
  }
  return { points, quads };
}

/**
 * A quad between two planes can wind far round the torus. Slicing it at fixed toroidal angles makes it follow the
 * field line, and moving each slice back into the first wedge makes copies of the wedge meet without a seam.
 */
function foldIntoWedge({ points, quads }, wedge) {
  const slices = Math.ceil(wedge / LONGEST_CHORD - 1e-6);
  const step = wedge / slices;
  const mesh = { points: [], triangles: [] };
  const known = new Map();
  for (const quad of quads) {
    const angles = quad.map((point) => points[point][2]);
    for (let slice = Math.floor(Math.min(...angles) / step); slice * step <= Math.max(...angles); slice++) {
      const turn = Math.floor(slice / slices);
      const polygon = [];
      const add = (from, to, cut, share) => {
        const key = `${Math.min(from, to)} ${Math.max(from, to)} ${cut} ${turn}`;
        if (!known.has(key)) {
          const [radius, height, angle] = points[from].map(
            (start, k) => start + share * (points[to][k] - start),
          );
          known.set(key, mesh.points.push([radius, height, angle - turn * wedge]) - 1);
        }
        polygon.push(known.get(key));
      };
      quad.forEach((from, at) => {
        const [start, end] = [angles[at], angles[(at + 1) % 4]];
        if (start >= slice * step && start <= (slice + 1) * step) add(from, from, 0, 0);
        for (const cut of start < end ? [slice, slice + 1] : [slice + 1, slice]) {
          const share = (cut * step - start) / (end - start);
          if (share > 0 && share < 1) add(from, quad[(at + 1) % 4], cut, share);
        }
      });
      for (let at = 2; at < polygon.length; at++)
        mesh.triangles.push([polygon[0], polygon[at - 1], polygon[at]]);
    }
  }
  return mesh;
}

/** Where `sign` times the values equals `threshold`: points as (R, Z, angle within the wedge), and triangles. */
export const isosurface = (values, frame, sign, threshold, nodes, wedge) =>
  foldIntoWedge(surfaceNet(values, frame, sign, threshold, nodes, wedge), wedge);
