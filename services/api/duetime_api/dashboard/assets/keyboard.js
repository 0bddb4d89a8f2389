// Shortcuts. Everything that they do can also be reached with Tab and Enter.

import { go } from "./addresses.js";
import { el } from "./dom.js";
import { dialog } from "./parts/dialogs.js";
import { SECTIONS } from "./sections.js";
import { session } from "./session.js";
import { switchTheme } from "./theme.js";

const SHORTCUTS = {
  "/": ["Filter this page", () => document.querySelector("main input")?.focus()],
  j: ["Next row", () => moveByRows(1)],
  k: ["Previous row", () => moveByRows(-1)],
  t: ["Dark or light", switchTheme],
  "?": ["This list", showShortcuts],
};

export function listenForShortcuts() {
  let previous;
  addEventListener("keydown", (event) => {
    if (!session.access || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, select, dialog")) {
      if (event.key === "Escape" && !event.target.closest("dialog")) document.querySelector("main").focus();
      return;
    }
    const section = previous === "g" && SECTIONS.find(({ key }) => key === event.key);
    const run = section ? () => go(section.path) : SHORTCUTS[event.key]?.[1];
    previous = event.key;
    if (run) {
      event.preventDefault();
      run();
    }
  });
}

export function showShortcuts() {
  const line = (keys, does) =>
    el(
      "li",
      does,
      el(
        "span",
        keys.map((key) => el("kbd", key)),
      ),
    );
  const list = el(
    "ul.shortcuts",
    SECTIONS.map(({ name, key }) => line(["g", key], name)),
    Object.entries(SHORTCUTS).map(([key, [does]]) => line([key], does)),
    line(["←", "→"], "Read a chart's values"),
  );
  dialog("Keyboard shortcuts", list, el("button.button", "Close"));
}

function moveByRows(step) {
  const rows = [...document.querySelectorAll("main tbody tr:has(a)")];
  const at = rows.indexOf(document.activeElement.closest("tr"));
  rows[at < 0 ? 0 : at + step]?.querySelector("a").focus();
}
