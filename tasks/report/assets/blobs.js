// Unpacks what packing.py put in the page.

export const colours = JSON.parse(document.getElementById("colours").textContent);

function inflate(name) {
  const text = atob(document.getElementById(`blob-${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

async function readArray({ blob, shape, exponent }) {
  const bytes = new Uint8Array(await inflate(blob).arrayBuffer());
  const data = new Float64Array(shape.reduce((size, length) => size * length, 1));
  const step = 10 ** exponent;
  for (let i = 0; i < data.length; i++) {
    let code = 0;
    for (let at = bytes.length - data.length + i; at >= 0; at -= data.length) code = code * 256 + bytes[at];
    data[i] = code === 0 ? NaN : (code % 2 ? (code - 1) / 2 : -code / 2) * step;
  }
  return data;
}

/** A JSON blob. Each packed array in it gains its numbers, as `data`. */
export async function unpack(name) {
  const arrays = [];
  const value = JSON.parse(await inflate(name).text(), (_, part) => {
    if (part?.blob) arrays.push(part);
    return part;
  });
  await Promise.all(arrays.map(async (array) => Object.assign(array, { data: await readArray(array) })));
  return value;
}
