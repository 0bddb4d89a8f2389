// Asks for an API key.

import { el, patch } from "../dom.js";
import { notice } from "../parts/layout.js";
import { session } from "../session.js";

/** `start` opens the dashboard, or throws if the key is refused. `reason` says why the last session ended. */
export function signIn(start, reason) {
  const input = el("input", {
    id: "key",
    type: "password",
    required: true,
    autocomplete: "off",
    maxlength: 500,
  });
  const problems = el("div", reason && notice("bad", reason));

  async function onsubmit(event) {
    event.preventDefault();
    try {
      // The browser would refuse such a header, and that would look like a broken connection.
      if (!/^[!-~]+$/.test(input.value.trim())) throw new Error("That is not an API key. Paste it again.");
      session.key = input.value.trim();
      await start();
    } catch (problem) {
      session.key = null;
      patch(problems, notice("bad", problem.message));
      input.select();
    }
  }

  return el(
    "main.alone",
    el(
      "form.card.sign-in",
      { onsubmit },
      el("h1.brand", el("img", { src: "assets/logo.svg", alt: "" }), "Sign in to Duetime"),
      el("label", { for: "key" }, "API key"),
      input,
      problems,
      el("button.button.primary", "Sign in"),
      el("p.muted", "The key stays in this tab. To make one:"),
      el("code", "duetime keys create --owner NAME --role read"),
    ),
  );
}
