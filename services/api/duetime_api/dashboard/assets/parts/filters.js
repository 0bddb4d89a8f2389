// Controls that narrow a page. Their state is the address, so any view can be linked to.

import { address, go } from "../addresses.js";
import { el } from "../dom.js";
import { session } from "../session.js";

/** Links that set one field of the query, given as `{value: label}`. The value "" stands for none. */
export function tabs(section, query, field, choices) {
  const tab = ([value, label]) => {
    const href = address(section, { ...query, cursor: null, [field]: value });
    return el(
      "a",
      { href, id: `${field}-${value}`, "aria-current": (query[field] ?? "") === value && "true" },
      label,
    );
  };
  return el("nav.tabs", { "aria-label": `Choose the ${field}` }, Object.entries(choices).map(tab));
}

/** Text fields, given as `{name: label}`. Only an admin sees other owners, and so gets that field. */
export function filters(section, query, fields, submit = (wanted) => go(section, wanted)) {
  const shown = Object.entries(fields).filter(([name]) => name !== "owner" || session.may("admin"));
  const input = ([name, label]) =>
    el("input", {
      name,
      id: `filter-${name}`,
      value: query[name],
      placeholder: label,
      "aria-label": label,
      maxlength: 255,
    });
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    submit({ ...query, cursor: null, ...Object.fromEntries(typed) });
  };
  return el(
    "form.filters",
    { onsubmit, role: "search", autocomplete: "off", spellcheck: "false" },
    shown.map(input),
    el("button.button", { id: "filter" }, "Search"),
    shown.some(([name]) => query[name]) && el("a.button.bare", { href: address(section) }, "Clear"),
  );
}
