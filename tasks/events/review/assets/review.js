// The review page: which shot is open, the unsaved labels, and the controls that change them.

import { COLOURS, colourName, draw } from "./figure.js";
import { PRESENT, STATES, fillAbsent, isSingle, paint } from "./intervals.js";

const $ = (id) => document.getElementById(id);
const rounded = (time) => Math.round(time * 100) / 100;
const tool = () => document.querySelector("[name=tool]:checked").value;

let index; // the catalog's shots and phenomena
let open; // { shot, event, labels, rows, saved, history, range, panels }

const unsaved = () => open && open.rows !== open.saved;
const place = ({ shot: { machine, shot }, event }) => ({ machine, shot, event });

async function ask(name, values = {}, method = "GET") {
  const headers = { Authorization: `Bearer ${new URLSearchParams(location.hash.slice(1)).get("token")}` };
  const [query, body] = method === "GET" ? [`?${new URLSearchParams(values)}`] : ["", JSON.stringify(values)];
  const response = await fetch(`api/${name}${query}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Restart it with the same --port, and paste its new address here.");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

function say(text, bad = false) {
  $("status").textContent = text;
  $("status").className = bad ? "wide bad" : "wide";
}

function offer(select, names, selected = 0) {
  select.replaceChildren(...names.map((name) => new Option(name)));
  select.selectedIndex = selected;
}

function listShots() {
  const name = ({ machine, shot, reviewed }) => `${machine} ${shot}${reviewed.includes(open.event) ? " ✓" : ""}`;
  offer($("shot"), index.shots.map(name), index.shots.indexOf(open.shot));
  offer($("event"), index.events, index.events.indexOf(open.event));
}

function showLabels() {
  const { sources, reviewed_by: reviewer } = open.labels;
  offer($("source"), ["Start from…", ...sources.map(({ name }) => name), "nothing"]);
  say(reviewer ? `Reviewed by ${reviewer}.` : `Not reviewed yet.${sources.length ? ` The draft is from “${sources[0].name}”.` : ""}`);
  listShots();
  render();
}

async function openShot(shot, event) {
  if (!shot || (unsaved() && !confirm("Discard your unsaved labels?"))) return listShots();
  const labels = await ask("labels", place({ shot, event }));
  const rows = labels.sources[0]?.intervals ?? [];
  open = { shot, event, labels, rows, saved: rows, history: [], range: labels.window, panels: [] };
  const regimes = index.regimes[event];
  offer($("regime"), regimes ? [...regimes, ...index.transitions] : []);
  [$("regime").hidden, $("kind").hidden, $("fill").hidden] = [!regimes, !!regimes, !!regimes];
  $("kind").value = "";
  $("about").textContent = `${shot.synthetic ? "synthetic shot · " : ""}${shot.split} split · saving as ${index.reviewer}`;
  $("legend").replaceChildren(...[...STATES, ...(regimes ?? [])].map((name) => {
    const entry = document.createElement("span");
    entry.append(Object.assign(document.createElement("i"), { className: "swatch span" }), name);
    entry.firstChild.style.color = COLOURS[name];
    return entry;
  }), "| one event; blank is unassessed");
  document.querySelector("main").hidden = false;
  showLabels();
  await zoom(open.range);
}

/** Signals are fetched for the times in view, so that zooming in reaches single samples. */
async function zoom(range) {
  const asked = Object.assign(open, { range });
  $("plot").ariaBusy = true;
  const found = await ask("panels", { ...place(open), start: range[0], end: range[1] })
    .catch((error) => ({ panels: [], notes: [error.message] }));
  if (asked !== open || range !== open.range) return;
  open.panels = found.panels;
  $("notes").textContent = found.notes.join(" ");
  await render();
  $("plot").ariaBusy = false;
}

function edit(rows) {
  open.history.push(open.rows);
  open.rows = rows;
  say("Unsaved changes.");
  render();
}

function mark(start, end, state) {
  const kind = $("regime").hidden ? $("kind").value : $("regime").value;
  const single = start === end;
  const iscrowd = single ? false : (state === PRESENT && index.counted.includes(open.event)) || null;
  edit(paint(open.rows, { start, end, state, category: state === PRESENT ? kind : "", iscrowd, single, attrs: {} }));
}

function tableRow(row) {
  const line = $("row").content.firstElementChild.cloneNode(true);
  const [start, end, state, category] = line.querySelectorAll("[name]");
  const others = () => open.rows.filter((other) => other !== row);
  offer(state, STATES, row.state);
  [start.value, end.value, category.value, end.hidden] = [row.start, row.end, row.category, isSingle(row)];
  line.style.setProperty("--colour", isSingle(row) ? "transparent" : COLOURS[colourName(row)]);
  line.querySelector("button").onclick = () => edit(others());
  line.onchange = () => {
    const times = { start: start.valueAsNumber, end: isSingle(row) ? start.valueAsNumber + (row.end - row.start) : end.valueAsNumber };
    if (!(times.start < times.end || (isSingle(row) && times.start === times.end))) {
      [start.value, end.value] = [row.start, row.end];
      return say("A label needs a start before its end.", true);
    }
    const { draft, ...attrs } = row.attrs;
    line.label = { ...row, ...times, state: state.selectedIndex, category: category.value, remark: "", attrs };
    edit(paint(others(), line.label));
  };
  return Object.assign(line, { label: row });
}

/** Lists the labels in view. It waits for a Tab or click to move the focus, and then keeps it there. */
function listRows() {
  const { rows, range } = open;
  const [label, field] = [document.activeElement.closest("tr")?.label, document.activeElement.name];
  const lines = rows.filter((row) => row.end >= range[0] && row.start <= range[1]).map(tableRow);
  $("rows").replaceChildren(...lines);
  if (field) lines.find((line) => line.label.start === label?.start && line.label.end === label.end)?.querySelector(`[name=${field}]`).focus();
}

async function render() {
  const { rows, range, panels } = open;
  setTimeout(listRows);
  $("undo").disabled = !open.history.length;
  const lanes = [{ name: "yours", intervals: rows }, ...open.labels.sources];
  const dragmode = { zoom: "zoom", single: false }[tool()] ?? "select";
  const plot = await draw($("plot"), { lanes, panels, range, dragmode });
  plot.removeAllListeners("plotly_selected");
  plot.removeAllListeners("plotly_relayout");
  plot.on("plotly_selected", (box) => {
    const [start, end] = (box?.range?.x ?? []).map(rounded).sort((a, b) => a - b);
    if (start < end) mark(start, end, Number(tool()));
  });
  plot.on("plotly_relayout", (change) => "xaxis.range[0]" in change && zoom([...plot.layout.xaxis.range]));
}

async function save() {
  document.activeElement.blur(); // takes in a time that is still being typed
  const [saving, rows] = [open, open.rows];
  if (!rows.length && !confirm("Save no labels, and so withdraw any review of this?")) return;
  say("Saving…");
  try {
    saving.labels = await ask("review", { ...place(saving), revision: saving.labels.revision, intervals: rows }, "POST");
  } catch (error) {
    if (error.status !== 409) throw new Error(`The save did not finish. ${error.message}`);
    saving.labels = await ask("labels", place(saving));
    showLabels();
    throw new Error(`Not saved: ${saving.labels.reviewed_by} has just saved the labels in the “reviewed” lane. Save again to replace them.`);
  }
  saving.saved = rows;
  saving.shot.reviewed = [...saving.shot.reviewed.filter((event) => event !== saving.event), ...(rows.length ? [saving.event] : [])];
  showLabels();
  say(unsaved() ? "Unsaved changes." : `Saved ${rows.length} labels of ${saving.event} in shot ${saving.shot.shot}.`);
}

function undo() {
  if (!open.history.length) return;
  open.rows = open.history.pop();
  say(unsaved() ? "Unsaved changes." : "No unsaved changes.");
  render();
}

const step = (by) => openShot(index.shots[index.shots.indexOf(open.shot) + by], open.event);
const middle = (share) => rounded(open.range[0] + share * (open.range[1] - open.range[0]));

$("shot").onchange = () => openShot(index.shots[$("shot").selectedIndex], open.event);
$("event").onchange = () => openShot(open.shot, index.events[$("event").selectedIndex]);
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("tool").onchange = render;
$("whole").onclick = () => zoom([...open.labels.window]);
$("add").onclick = () => mark(middle(0.5), middle(tool() === "single" ? 0.5 : 0.51), PRESENT);
$("fill").onclick = () => edit(fillAbsent(open.rows, open.labels.window));
$("undo").onclick = undo;
$("save").onclick = save;
$("source").onchange = ({ target }) => {
  edit([...(open.labels.sources[target.selectedIndex - 1]?.intervals ?? [])]);
  target.selectedIndex = 0;
};
$("plot").addEventListener("pointerdown", ({ clientX }) => {
  const box = $("plot").querySelector(".nsewdrag").getBoundingClientRect();
  const share = (clientX - box.left) / box.width;
  if (tool() === "single" && share >= 0 && share <= 1) mark(middle(share), middle(share), PRESENT);
});
addEventListener("keydown", (event) => {
  const action = (event.ctrlKey || event.metaKey) && { s: save, z: !event.target.matches("td input, #kind") && undo }[event.key];
  if (action) event.preventDefault(), action();
});
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
addEventListener("unhandledrejection", ({ reason }) => say(reason.message, true));

ask("shots").then((answer) => {
  index = answer;
  return index.shots.length ? openShot(index.shots[0], index.events[0]) : say("The catalog has no shots. Run events label first.");
});
