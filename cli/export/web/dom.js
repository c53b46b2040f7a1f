// Makes elements. Text from a profile only ever becomes a text node or the value of an attribute.

/**
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>}
 *   Attributes
 */

/** @param {Element} element @param {Child[]} children */
function append(element, children) {
  for (const child of children) {
    if (Array.isArray(child)) append(element, child);
    else if (child || child === 0)
      element.append(typeof child === "number" ? String(child) : child);
  }
}

/**
 * A function among the attributes listens for the event of that name.
 * @param {string} namespace
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function make(namespace, tag, attributes, children) {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name.startsWith("aria-") && value !== undefined)
      element.setAttribute(name, String(value));
    else if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return /** @type {HTMLElementTagNameMap[Tag]} */ (
    make("http://www.w3.org/1999/xhtml", tag, attributes, children)
  );
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return make("http://www.w3.org/2000/svg", tag, attributes, children);
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

/** @param {Child[]} children */
export const dim = (...children) => html("span", { class: "dim" }, children);

/** @param {string} id @param {Child} label @param {() => void} click @param {Attributes} more */
export const button = (id, label, click, more = {}) =>
  html("button", { id, type: "button", click, ...more }, label);

/**
 * Runs `redraw`, and then gives the focus to the element that has the id of the one that had it.
 * @param {() => void} redraw @param {string} fallback The id that gets it if there is none.
 */
export function keepingFocus(redraw, fallback) {
  const before = document.activeElement;
  redraw();
  if (!before || before === document.body || before.isConnected) return;
  const after = document.getElementById(before.id);
  after?.focus({ preventScroll: true });
  if (document.activeElement !== after)
    document.getElementById(fallback)?.focus({ preventScroll: true });
  if (
    before instanceof HTMLInputElement &&
    after instanceof HTMLInputElement &&
    before.value === after.value
  ) {
    if (before.selectionStart !== null)
      after.setSelectionRange(before.selectionStart, before.selectionEnd);
  }
}

/** Makes the key "/" go to the search box that is in `region` then. @param {Element} region */
export function searchOnSlash(region) {
  addEventListener("keydown", (event) => {
    const search = region.querySelector("input[type=search]");
    if (
      event.key !== "/" ||
      !(search instanceof HTMLElement) ||
      document.activeElement?.matches("input, select")
    )
      return;
    event.preventDefault();
    search.focus();
  });
}

/** @type {Map<string, [number, number]>} */
const scrolls = new Map();

/**
 * Once the element is in the page, scrolls it to where the last one with that key was.
 * @param {HTMLElement} element
 * @param {() => string} keyNow
 * @param {() => void} otherwise Runs if there was none.
 */
export function keepScroll(element, keyNow, otherwise = () => {}) {
  element.addEventListener("scroll", () =>
    scrolls.set(keyNow(), [element.scrollLeft, element.scrollTop]),
  );
  queueMicrotask(() => {
    const known = scrolls.get(keyNow());
    if (known) element.scrollTo(...known);
    else otherwise();
  });
}
