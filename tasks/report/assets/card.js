// Shows the variant and frame that a card's controls ask for.

import { unpack } from "blobs";
import { pause, Player, queued, whenSeen } from "controls";
import { saveNumbers, savePicture } from "downloads";
import { layOut } from "figure";
import { drawPlot } from "plot";

const variantOf = (view) => JSON.parse(view.dataset.variant);
const moves = ({ plot }) => plot.follows_frames || plot.grids.some((grid) => grid.values.shape[0] > 1);

/** Not every combination need exist: the view most like `view` that has the choice, if any has. */
function nearest(views, view, key, value) {
  const wanted = variantOf(view);
  const likeness = (other) => Object.entries(variantOf(other)).filter(([k, v]) => v === wanted[k]).length;
  const offering = views.filter((other) => variantOf(other)[key] === value);
  return offering.toSorted((a, b) => likeness(b) - likeness(a))[0] ?? view;
}

export function startCard(card) {
  const views = [...card.querySelectorAll(".view")];
  const choices = [];
  let view = views[0];
  let drawn = { panels: [] };

  function takeChoices() {
    for (const { key, value } of choices.splice(0)) view = nearest(views, view, key, value);
    for (const input of card.querySelectorAll("[data-key]")) {
      const value = variantOf(view)[input.dataset.key];
      if (input.type === "radio") input.checked = input.value === value;
      else input.value = value;
    }
  }

  async function rebuild(target) {
    const scene = target.dataset.scene ? await unpack(target.dataset.scene) : null;
    for (const { host } of drawn.panels) Plotly.purge(host);
    if (drawn.scene) drawn.view.replaceChildren();
    for (const other of views) other.hidden = other !== target;
    card.querySelector("h3").textContent = target.dataset.title;
    card.querySelector(".how").textContent = target.dataset.how;
    drawn = { view: target, scene, width: card.clientWidth, panels: scene ? layOut(target, scene) : [] };
    for (const panel of drawn.panels) panel.save = () => savePicture(panel, drawn);
  }

  const draw = queued(card, async () => {
    if (!card.clientWidth) return;
    if (choices.length) takeChoices();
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
  const drawIfSeen = whenSeen(card, draw);

  // A choice made anywhere in the tab is followed. A card far from the screen changes, pickers and all, when it nears.
  card.closest("[role=tabpanel], main").addEventListener("change", ({ target }) => {
    if (target.dataset.key === undefined) return;
    choices.push({ key: target.dataset.key, value: target.value });
    (card.contains(target) ? draw : drawIfSeen)();
  });
  card.querySelector(".save").addEventListener("click", () => draw().then(() => saveNumbers(drawn)));
  card.addEventListener("click", ({ target }) => {
    const key = target.closest("[aria-pressed]");
    if (!key) return;
    key.ariaPressed = String(key.ariaPressed === "false");
    draw();
  });
}
