// A slice over time, in bins of equal length, for charts and sparklines.
import { secondsIn } from "./spans.js";

/** @typedef {import("./slice.js").Slice} Slice */
/** @typedef {import("./dataset.js").Slot} Slot */

/**
 * Spreads an amount evenly over the spans.
 * @param {Float64Array} bins
 * @param {Span} frame
 * @param {Span[]} spans
 * @param {number} perSecond
 */
function spread(bins, frame, spans, perSecond) {
  const width = (frame.to - frame.from) / bins.length;
  for (const { from, to } of spans) {
    for (let bin = Math.max(Math.floor((from - frame.from) / width), 0); bin < bins.length; bin++) {
      const start = frame.from + bin * width;
      if (start >= to) break;
      bins[bin] += (perSecond * (Math.min(to, start + width) - Math.max(from, start))) / 1e6;
    }
  }
}

/**
 * The rate of a flow, or the mean of a gauge, in each bin. It is NaN where nothing was recorded, so
 * that a gap is not a dip.
 * @param {Slice} slice @param {Span} frame @param {number} count @param {boolean} flows
 * @param {(slot: Slot) => number} amountIn
 */
export function binned(slice, frame, count, flows, amountIn) {
  const [bins, recorded] = [new Float64Array(count), new Float64Array(count)];
  // A window that was closed did no work, which is no gap.
  const all = slice.with({ window: undefined });
  spread(recorded, frame, all.spans, 1);
  for (const slot of slice.slots)
    spread(bins, frame, slot.spans, amountIn(slot) / (flows ? secondsIn(slot.spans) : 1));
  return bins.map((amount, bin) => (recorded[bin] > 1e-7 ? amount / recorded[bin] : NaN));
}

/** A function that gives a metric's sum in a slot. @param {Slice} slice @param {string} name */
export function summing(slice, name) {
  const { flows } = slice.data.metric(name);
  let last = 0;
  return (/** @type {Slot} */ slot) => {
    // A large heap is not written into every chunk.
    return flows || slot.heaps.length ? (last = slice.sumIn(name, slot)) : last;
  };
}

/**
 * The course of each of some groups of a table, from one reading of the cells.
 * @param {import("./table.js").Table} table
 * @param {string} name
 * @param {number[]} groups
 * @param {number} count
 */
export function coursesOf({ slice, layers }, name, groups, count) {
  const amounts = new Map(
    groups.map((group) => [group, new Float64Array(slice.data.slots.length)]),
  );
  /** @type {(Float64Array | undefined)[]} */
  const ofRow = new Array(slice.stackOf.length);
  const { flows } = slice.data.metric(name);
  for (const groupOf of layers)
    groupOf.forEach((group, row) => (ofRow[row] = amounts.get(group) ?? ofRow[row]));
  let previous = 0;
  for (const slot of slice.slots) {
    // A large heap is not written into every chunk.
    if (!flows && !slot.heaps.length)
      for (const each of amounts.values()) each[slot.index] = each[previous];
    else
      slice.eachCell(name, slot, (row, value) => ofRow[row] && (ofRow[row][slot.index] += value));
    previous = slot.index;
  }
  return new Map(
    [...amounts].map(([group, each]) => [
      group,
      binned(slice, slice.extent, count, flows, (slot) => each[slot.index]),
    ]),
  );
}
