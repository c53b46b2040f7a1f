// The view lives in the address, after its "#". Reload, Back and a pasted link then work by
// themselves.
import { html } from "./dom.js";

/** @returns {View} */
export const readView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {View} changes A member that is undefined goes back to its default. */
function addressOf(changes) {
  const members = Object.entries({ ...readView(), ...changes }).filter(
    ([, value]) => value !== undefined,
  );
  const text = new URLSearchParams(/** @type {string[][]} */ (members)).toString();
  return `#${text.replaceAll("%3A", ":").replaceAll("%2F", "/")}`;
}

/** Changes the view, as a step that Back undoes. @param {View} changes */
export function go(changes) {
  if (addressOf(changes) !== addressOf({})) history.pushState(null, "", addressOf(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Notes a change that its caller has drawn already.
 * @param {View} changes
 * @param {boolean} isStep
 */
export function remember(changes, isStep = false) {
  history[isStep ? "pushState" : "replaceState"](null, "", addressOf(changes));
}

/**
 * @param {View} changes
 * @param {import("./dom.js").Attributes} attributes
 * @param {Child[]} children
 */
export function link(changes, attributes, ...children) {
  // The view may have moved on since the link was drawn.
  const refresh = () => element.setAttribute("href", addressOf(changes));
  const click = (/** @type {MouseEvent} */ event) => {
    refresh();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  const element = html(
    "a",
    { href: addressOf(changes), pointerdown: refresh, click, ...attributes },
    children,
  );
  return element;
}

/** In UTC, so that a link means the same in every zone. @param {number} time */
export function timeToAddress(time) {
  const isBound = time > 0 && time < Infinity;
  return isBound
    ? new Date(Math.floor(time / 1000)).toISOString().replace(".000Z", "Z")
    : undefined;
}

/** @param {Span} span */
export const spanToAddress = ({ from, to }) =>
  `${timeToAddress(from) ?? ""}..${timeToAddress(to) ?? ""}`;

/** @param {string | undefined} text @returns {Span | undefined} */
export function spanFromAddress(text) {
  if (!text) return undefined;
  const [from, to] = text.split("..").map((end) => Date.parse(end) * 1000);
  return { from: Math.max(from || 0, 0), to: to || Infinity };
}
