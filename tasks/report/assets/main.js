// Starts the page: its cards, tabs and run selector.

import { startCard } from "card";
import { startTorus } from "torus";

const all = (selector) => [...document.querySelectorAll(selector)];
const tabs = all("[role=tab]");
const runs = document.getElementById("run");

function showTab(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

function showRun() {
  for (const part of all("[data-run]")) part.hidden = part.dataset.run !== runs.value;
}

/** Opens the tab and run that hold what the address points at. */
function followAddress() {
  const target = document.getElementById(location.hash.slice(1));
  const panel = target?.closest("[role=tabpanel]");
  if (!panel) return;
  showTab(document.getElementById(panel.getAttribute("aria-labelledby")));
  if (runs) {
    runs.value = target.closest("[data-run]")?.dataset.run ?? runs.value;
    showRun();
  }
  if (target !== panel) target.scrollIntoView();
}

tabs.forEach((tab, at) => {
  tab.addEventListener("click", () => {
    showTab(tab);
    history.replaceState(null, "", `#${tab.getAttribute("aria-controls")}`);
    const panels = document.querySelector("main");
    if (panels.getBoundingClientRect().top < 0) panels.scrollIntoView();
  });
  tab.addEventListener("keydown", (event) => {
    const next = tabs.at(
      { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key] ?? at,
    );
    if (next === tab) return;
    event.preventDefault();
    next.focus();
    next.click();
  });
});
runs?.addEventListener("change", showRun);
addEventListener("hashchange", followAddress);
followAddress();
all(".card:has(.view)").forEach(startCard);
all("[data-torus]").forEach(startTorus);
