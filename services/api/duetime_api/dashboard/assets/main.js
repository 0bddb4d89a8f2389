// Signs in, and then shows the page that the address names.

import { current } from "./addresses.js";
import { get } from "./api.js";
import { el, nodes } from "./dom.js";
import { listenForShortcuts } from "./keyboard.js";
import { signIn } from "./pages/sign-in.js";
import { empty, failure, heading, loading } from "./parts/layout.js";
import { SECTIONS } from "./sections.js";
import { session } from "./session.js";
import { markSection, shell } from "./shell.js";

const app = document.getElementById("app");

/** Asks who the stored key belongs to. Without a key that fails, unless the API runs without keys. */
async function start() {
  session.access = await get("me");
  app.replaceChildren(...shell());
  showPage();
}

async function resume() {
  app.replaceChildren(el("main.alone", loading()));
  try {
    await start();
  } catch (problem) {
    if (problem.status === 401) session.end(session.key && problem.message);
    else app.replaceChildren(el("main.alone", failure(problem, resume)));
  }
}

function showPage() {
  const main = app.querySelector("main");
  const place = current();
  const section = SECTIONS.find(({ path }) => path === place?.section);
  const page = (place?.id ? section?.item : section?.page) ?? unknownPage;
  main.replaceChildren(...nodes(page(place)));
  markSection(section);
  document.title = `${section?.name ?? "Not found"} · Duetime`;
}

/** Someone who has just filtered keeps their place. Otherwise focus goes to the top of the new page. */
function navigate() {
  if (!session.access) return;
  const control = document.activeElement.id;
  showPage();
  (document.getElementById(control) ?? app.querySelector("main")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

const unknownPage = () => [heading("Not found"), empty("There is no such page", "Choose one from the menu.")];

addEventListener("hashchange", navigate);
addEventListener("signedout", ({ detail }) => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  app.replaceChildren(signIn(start, detail));
  app.querySelector("input").focus();
  document.title = "Sign in · Duetime";
});
listenForShortcuts();
resume();
