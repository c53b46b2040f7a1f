// Selecting a time on the charts, with the pointer or the keys.
import { go, spanToAddress } from "../address.js";
import { html } from "../dom.js";
import { nearestSecond } from "../time.js";
import { standingStill } from "./timebar.js";

/** @typedef {import("./page.js").Page} Page */

const LEAST_DRAG_PX = 3;

/** @param {Span} frame @param {number} time */
export const shareAt = (frame, time) =>
  Math.min(Math.max((time - frame.from) / (frame.to - frame.from), 0), 1);
/** @param {Span} frame @param {Span} span */
const placed = (frame, { from, to }) =>
  `left:${100 * shareAt(frame, from)}%;right:${100 - 100 * shareAt(frame, to)}%`;

/**
 * The address of the whole slots that some time touches, as round as they allow; or undefined.
 * @param {Page} page @param {Span} span
 */
function snapped({ data }, span) {
  const touched = data.slots.filter(
    ({ extent }) => extent.from <= span.to && extent.to > span.from,
  );
  const held = touched.filter(({ middle }) => middle >= span.from && middle < span.to);
  const slots = (held.length ? held : touched).toSorted((a, b) => a.from - b.from);
  if (!slots.length) return undefined;
  const [first, last] = [slots[0], slots[slots.length - 1]];
  // A sum that is longer than a slot reaches beyond its own, though never into another's.
  const earlier = data.slots.reduce(
    (most, slot) => (slot.to <= first.from ? Math.max(most, slot.to) : most),
    0,
  );
  const later = data.slots.reduce(
    (least, slot) => (slot.from >= last.to ? Math.min(least, slot.from) : least),
    Infinity,
  );
  return spanToAddress({
    from: Math.max(Math.min(first.from, nearestSecond(first.extent.from)), earlier),
    to: Math.min(Math.max(last.to, nearestSecond(last.extent.to)), later),
  });
}

/** @param {Page} page @param {Span} span */
function select(page, span) {
  const [time, side] = [snapped(page, span), page.view.side === "after" ? "after" : "before"];
  if (!time) return go({ time: undefined });
  if (!page.sides) return go({ ...standingStill(page), time });
  const [before, after] = page.sides.map((slice) => spanToAddress(slice.span));
  go({
    ...standingStill(page),
    before,
    after,
    [side]: time,
    side: side === "before" ? "after" : undefined,
  });
}

/**
 * The arrow keys move the selection by a slot, and with Shift its end.
 * @param {Page} page
 * @param {KeyboardEvent} event
 */
function press(page, event) {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape") go({ time: undefined });
  if (!by || event.altKey || page.sides) return;
  const [{ slots }, picked] = [page.shown, page.view.time ? page.slice.slots : []];
  const [first, last] = [picked[0], picked[picked.length - 1]].map((slot) => slots.indexOf(slot));
  const opening = slots.at(by < 0 ? -1 : 0);
  const [from, to] =
    first < 0
      ? [opening, opening]
      : [
          slots[event.shiftKey ? first : first + by],
          slots[Math.max(last + by, event.shiftKey ? first : -1)],
        ];
  event.preventDefault();
  if (from && to) select(page, { from: from.middle, to: to.middle + 1 });
}

/**
 * The layer over all tracks that takes the pointer and the keys.
 * @param {Page} page
 * @param {(time: number) => string} describe Reads the charts out.
 * @param {HTMLElement} readout
 */
export function surface(page, describe, readout) {
  const { frame, view, sides, slice } = page;
  const [dragged, cursor] = [
    html("div", { class: "band dragged", hidden: true }),
    html("div", { class: "cursor", hidden: true }),
  ];
  const band = (/** @type {string} */ kind, /** @type {Span} */ span) =>
    html(
      "div",
      { class: `band ${kind}`, style: placed(frame, span) },
      sides && html("span", {}, kind),
    );
  /** @type {PointerEvent | undefined} */
  let start;
  const timeAt = (/** @type {PointerEvent} */ { clientX }) => {
    const { left, width } = element.getBoundingClientRect();
    return (
      frame.from + (frame.to - frame.from) * Math.min(Math.max((clientX - left) / width, 0), 1)
    );
  };
  const spanTo = (/** @type {PointerEvent} */ event) => {
    const [from, to] = [timeAt(start ?? event), timeAt(event)].sort((a, b) => a - b);
    return { from, to };
  };
  const stop = () => {
    [start, dragged.hidden] = [undefined, true];
    element.classList.remove("dragging");
  };
  const element = html(
    "div",
    {
      id: "select-time",
      tabindex: 0,
      role: "application",
      "aria-label": "Select a time: drag, or use the arrow keys, with Shift to lengthen it",
      keydown: (event) => press(page, event),
      pointerdown(event) {
        if (event.button) return;
        start = event;
        element.setPointerCapture(event.pointerId);
        element.classList.add("dragging");
      },
      pointermove(event) {
        const time = timeAt(event);
        readout.textContent = describe(time);
        [cursor.hidden, dragged.hidden] = [false, !start];
        cursor.style.left = `${100 * shareAt(frame, time)}%`;
        dragged.style.cssText = placed(frame, spanTo(event));
      },
      pointerup(event) {
        const [span, distance] = [
          spanTo(event),
          start ? Math.abs(event.clientX - start.clientX) : NaN,
        ];
        stop();
        if (distance >= LEAST_DRAG_PX) select(page, span);
        else if (distance >= 0 && view.time && !sides) go({ time: undefined });
      },
      pointercancel: stop,
      pointerleave: () =>
        ([readout.textContent, cursor.hidden] = [readout.dataset.hint ?? "", true]),
    },
    sides
      ? [band("before", sides[0].extent), band("after", sides[1].extent)]
      : view.time && band("selected", slice.extent),
    dragged,
    cursor,
  );
  return element;
}
