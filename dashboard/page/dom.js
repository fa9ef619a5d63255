// Builds and updates elements. Nothing here parses markup, so every string stays text.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** The server writes a byte or a character that does not show as one of these. text.go has the same pattern. */
const escapes = /(\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}))/;

/**
 * @param {Element} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    element.setAttribute(key, String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * Returns an HTML element.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * Returns an SVG element.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Returns a name or a note. Its direction does not affect the text around it, and its escapes are marked.
 * @param {string} text
 */
export function verbatim(text, className = "name") {
  const parts = text.split(escapes).map((part, i) => (i % 2 ? html("span", { class: "escape" }, part) : part));
  return html("bdi", { class: className, dir: "ltr" }, parts);
}

/** @param {string} text */
export function badge(text, tone = "plain") {
  return html("span", { class: `badge ${tone}` }, text);
}

/** @param {Child[]} children */
export function hint(...children) {
  return html("p", { class: "hint" }, ...children);
}

/**
 * Returns a table. A heading that begins with # marks a column of numbers.
 * @param {string} className
 * @param {string[]} headings
 * @param {{key: string, cells: Child[]}[]} rows
 */
export function table(className, headings, rows) {
  const columns = headings.map((heading) => ({ label: heading.replace("#", ""), class: heading.startsWith("#") ? "number" : "" }));
  const head = html("tr", {}, columns.map((column) => html("th", { scope: "col", class: column.class }, column.label)));
  const body = rows.map((row) =>
    html("tr", { "data-key": row.key }, row.cells.map((cell, i) => html("td", { class: columns[i].class, "data-label": columns[i].label }, cell))),
  );
  return html("table", { class: className }, html("thead", {}, head), html("tbody", {}, body));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Makes the content of an element equal to children. It keeps the nodes that it can, and with them the focus, the selection
 * and the open details. It matches nodes by their data-key, and otherwise by their order.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  patchChildren(parent, html("div", {}, ...children));
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function patchChildren(parent, model) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of parent.childNodes) {
    const alike = unused.get(keyOf(node)) ?? [];
    alike.push(node);
    unused.set(keyOf(node), alike);
  }
  const nodes = [...model.childNodes].map((wanted) => patch(unused.get(keyOf(wanted))?.shift(), wanted));
  for (const node of [...unused.values()].flat()) node.remove();

  // A node that is moved loses the focus, so the others are moved around the one that has it.
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (node.parentNode === parent && node.contains(document.activeElement))) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/**
 * Returns node, made equal to model. It returns the model itself if there is no node.
 * @param {ChildNode | undefined} node
 * @param {ChildNode} model
 */
function patch(node, model) {
  if (node instanceof Element && model instanceof Element) {
    for (const name of node.getAttributeNames()) {
      if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    patchChildren(node, model);
  } else if (node && node.nodeValue !== model.nodeValue) {
    node.nodeValue = model.nodeValue;
  }
  return node ?? model;
}
