// Builds elements, and brings a page up to date in place. A string always becomes a text node:
// nothing in the console parses markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** Characters that reorder the text around them, so that it reads as something else. */
export const DIRECTION_MARKS = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} char */
export const codeOf = (char) => `U+${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

/** Text with each of those shown by its code. @param {string} text */
export const inOrder = (text) => text.replace(DIRECTION_MARKS, (char) => `[${codeOf(char)}]`);

/** @param {Element} element @param {string} name @param {string} value */
function set(element, name, value) {
  // The content security policy forbids the attribute, but not the property.
  if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value;
  else element.setAttribute(name, name === "title" ? inOrder(value) : value);
}

/**
 * @template {Element} E
 * @param {E} element @param {string[]} classes @param {Attributes} attributes @param {Child[]} children
 * @returns {E}
 */
function fill(element, classes, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== false && value != null) set(element, name, value === true ? "" : `${value}`);
  }
  element.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(2)) {
    if (child instanceof Node) element.append(child);
    else if (child !== false && child != null && child !== "") element.append(inOrder(`${child}`));
  }
  return element;
}

/**
 * An HTML element, such as `h("a.button", { href }, "Open")`.
 * @param {string} selector @param {Attributes} [attributes] @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, attributes, children);
}

/** @param {string} selector @param {Attributes} [attributes] @param {Child[]} children */
export function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(element, classes, attributes, children);
}

/** Whether `next` is a newer state of the same thing. @param {Node} old @param {Node} next */
function same(old, next) {
  const key = (/** @type {Node} */ node) =>
    node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key")}` : node.nodeName;
  return key(old) === key(next);
}

/**
 * Makes `old` like `next`, and keeps what is the reader's: focus, typed text, scroll positions and
 * what they have unfolded. An element with a `data-key` keeps these when its siblings come and go.
 * @param {Element} old @param {Element} next
 */
export function update(old, next) {
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) set(old, name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(next, name));
  // A custom element looks after its own content.
  if (old.localName.includes("-")) return;

  let place = old.firstChild;
  for (const child of [...next.childNodes]) {
    let match = place;
    if (child instanceof Element && child.hasAttribute("data-key")) {
      while (match && !same(match, child)) match = match.nextSibling;
    }
    if (!match || !same(match, child)) {
      old.insertBefore(child, place);
      continue;
    }
    place = removeUpTo(place, match)?.nextSibling ?? null;
    if (match instanceof Element && child instanceof Element) update(match, child);
    else if (match.nodeValue !== child.nodeValue) match.nodeValue = child.nodeValue;
  }
  removeUpTo(place, null);
}

/** @param {ChildNode | null} node @param {ChildNode | null} end */
function removeUpTo(node, end) {
  while (node && node !== end) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
  return end;
}

/**
 * A form's submit handler that gets its fields, with the button that was pressed among them.
 * @param {(fields: Record<string, string>, form: HTMLFormElement) => unknown} handle
 */
export function submitted(handle) {
  return (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    const fields = [...new FormData(form, event.submitter)];
    handle(Object.fromEntries(fields.map(([name, value]) => [name, `${value}`])), form);
  };
}
