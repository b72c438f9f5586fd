// Shows the variant and frame that a card's controls ask for.

import { unpack } from "blobs";
import { pause, picked, Player, queued, whenSeen } from "controls";
import { layOut } from "figure";
import { drawPlot } from "plot";

const variantOf = (view) => JSON.parse(view.dataset.variant);
const moves = ({ plot }) => plot.follows_frames || plot.grids.some((grid) => grid.values.shape[0] > 1);

export function startCard(card) {
  const views = [...card.querySelectorAll(".view")];
  let view = views[0];
  let drawn = { panels: [] };

  async function rebuild(target) {
    const scene = target.dataset.scene ? await unpack(target.dataset.scene) : null;
    for (const { host } of drawn.panels) Plotly.purge(host);
    if (drawn.scene) drawn.view.replaceChildren();
    for (const other of views) other.hidden = other !== target;
    card.querySelector("h3").textContent = target.dataset.title;
    card.querySelector(".how").textContent = target.dataset.how;
    drawn = { view: target, scene, width: card.clientWidth, panels: scene ? layOut(target, scene) : [] };
  }

  const draw = queued(card, async () => {
    if (!card.clientWidth) return;
    const fresh = drawn.view !== view || drawn.width !== card.clientWidth;
    if (fresh) await rebuild(view);
    const frame = player.frameOf(drawn.scene?.frame_labels ?? []);
    const hidden = [...card.querySelectorAll("[aria-pressed=false]")].map((key) => key.value);
    const stale = fresh || String(hidden) !== drawn.hidden;
    for (const panel of drawn.panels) {
      if (stale || (frame !== drawn.frame && moves(panel))) await drawPlot(panel, frame, hidden);
      if (fresh) await pause();
    }
    Object.assign(drawn, { frame, hidden: String(hidden) });
  });
  const player = new Player(card, draw);

  // Not every combination need exist: take the nearest that has the choice just made.
  card.addEventListener("change", ({ target }) => {
    const { key } = target.dataset;
    if (key === undefined) return;
    const wanted = picked(card);
    const likeness = (other) =>
      Object.entries(variantOf(other)).reduce(
        (sum, [k, value]) => sum + (value === wanted[k]) * (k === key ? 99 : 1),
        0,
      );
    view = views.reduce((best, other) => (likeness(other) > likeness(best) ? other : best));
    for (const input of card.querySelectorAll("[data-key]")) {
      const value = variantOf(view)[input.dataset.key];
      if (input.type === "radio") input.checked = input.value === value;
      else input.value = value;
    }
    draw();
  });
  card.addEventListener("click", ({ target }) => {
    const key = target.closest("[aria-pressed]");
    if (!key) return;
    key.ariaPressed = String(key.ariaPressed === "false");
    draw();
  });
  whenSeen(card, draw);
}
