// A button that changes something.

import { el } from "../dom.js";
import { session } from "../session.js";
import { toast } from "./dialogs.js";

const underWay = new Set();

/**
 * It is there only for keys with `role`. `run` gives what to tell the reader, or nothing if they drew back.
 * `subject` names what it acts on, for screen readers and so that a double click acts once.
 */
export function action(verb, subject, role, run) {
  const label = `${verb} ${subject}`;

  async function onclick() {
    if (underWay.has(label)) return;
    underWay.add(label);
    document.body.classList.add("working");
    try {
      const report = await run();
      if (report) toast("good", report);
    } catch (problem) {
      toast("bad", problem.message);
    } finally {
      underWay.delete(label);
      document.body.classList.toggle("working", underWay.size > 0);
      dispatchEvent(new Event("changed"));
    }
  }

  return session.may(role) && el("button.button", { onclick, "aria-label": label }, verb);
}
