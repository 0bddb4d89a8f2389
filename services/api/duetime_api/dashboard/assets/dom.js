// Builds and updates elements. A string only ever becomes a text node or an attribute's value, never markup.

const HANDLERS = [
  "onclick",
  "onchange",
  "onsubmit",
  "onkeydown",
  "onpointermove",
  "onpointerleave",
  "onblur",
];

/**
 * `el("td.number.muted", {title: "…"}, "text", child, [more])`. The attributes may be left out.
 * Attributes and children that are false, null or undefined are dropped, so `condition && child` works.
 */
export const el = (selector, ...rest) => build("http://www.w3.org/1999/xhtml", selector, rest);
export const svg = (selector, ...rest) => build("http://www.w3.org/2000/svg", selector, rest);

/** Text and nodes, as a flat list of nodes. */
export const nodes = (...content) =>
  content
    .flat(Infinity)
    .filter(isPresent)
    .map((each) => (each instanceof Node ? each : document.createTextNode(each)));

/** Makes `content` the children of `parent`. What is unchanged stays, and so do focus and selection. */
export function patch(parent, content) {
  const unused = Map.groupBy([...parent.childNodes], identity);
  const wanted = nodes(content).map((fresh) => {
    const old = unused.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const left of [...unused.values()].flat()) left.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

const isPresent = (value) => value !== false && value !== null && value !== undefined;

// With a `data-key`, a row's focused button can never come to stand for another row.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function build(namespace, selector, content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === "class") classes.push(value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.setAttribute("class", classes.join(" "));
  element.append(...nodes(content));
  return element;
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patch(old, [...fresh.childNodes]);
  return old;
}
