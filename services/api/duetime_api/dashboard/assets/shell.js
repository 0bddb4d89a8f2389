// What surrounds every page: the menu, and who is signed in.

import { address } from "./addresses.js";
import { el } from "./dom.js";
import { showShortcuts } from "./keyboard.js";
import { icon } from "./parts/icons.js";
import { SECTIONS } from "./sections.js";
import { session } from "./session.js";
import { switchTheme } from "./theme.js";

export function shell() {
  const { owner, role, auth } = session.access;
  const main = el("main.page", { tabindex: -1 });
  const links = SECTIONS.map((each) => el("a", { href: address(each.path) }, icon(each.icon), each.name));
  const tool = (name, label, onclick) =>
    el("button.tool", { onclick, title: label, "aria-label": label, class: `tool-${name}` }, icon(name));
  const sidebar = el(
    "header.sidebar",
    el("button.skip", { onclick: () => main.focus() }, "Skip to content"),
    el("span.brand", el("img", { src: "assets/logo.svg", alt: "" }), "Duetime"),
    el("nav", { "aria-label": "Sections" }, links),
    el(
      "div.account",
      auth === "keys" && el("p.who", el("span.clip", { title: owner }, owner), el("span.badge", role)),
      el(
        "div.tools",
        el("a.tool", { href: "docs", title: "API reference", "aria-label": "API reference" }, icon("book")),
        tool("keyboard", "Keyboard shortcuts", showShortcuts),
        tool("contrast", "Switch between dark and light", switchTheme),
        auth === "keys" && tool("exit", "Sign out", () => session.end()),
      ),
    ),
  );
  return [sidebar, main];
}

export function markSection(section) {
  document.querySelectorAll(".sidebar nav a").forEach((link, index) => {
    link.ariaCurrent = SECTIONS[index] === section ? "page" : null;
    if (link.ariaCurrent) link.parentElement.scrollLeft = link.offsetLeft - 100;
  });
}
