// The passes over every row or cell. A page opens before the browser has compiled much of it, so
// these few are shared: each is then compiled once, and is fast from its second use on.

/** @typedef {{rows: Int32Array, values: Float64Array, scale: number}} Cells */

/**
 * Adds a run of cells to the sums of their rows.
 * @param {Float64Array} sums
 * @param {Cells} cells
 * @param {number} from
 * @param {number} to
 */
export function addCells(sums, { rows, values, scale }, from, to) {
  for (let at = from; at < to; at++) sums[rows[at]] += values[at] * scale;
}

/**
 * The sum of a run of cells, over the rows that the mask has.
 * @param {Cells} cells
 * @param {number} from
 * @param {number} to
 * @param {Uint8Array} mask
 */
export function sumCells({ rows, values, scale }, from, to, mask) {
  let sum = 0;
  for (let at = from; at < to; at++) sum += values[at] * mask[rows[at]];
  return sum * scale;
}

/**
 * @param {Float64Array} sums
 * @param {Float64Array} values It may be empty.
 * @param {Uint8Array} mask
 */
export function addMasked(sums, values, mask) {
  for (let at = 0; at < values.length; at++) sums[at] += values[at] * mask[at];
}

/**
 * Adds each value to the sum of its group, unless that is -1.
 * @param {Float64Array} sums
 * @param {Float64Array} values
 * @param {Int32Array} groups
 */
export function addByGroup(sums, values, groups) {
  for (let at = 0; at < values.length; at++) if (groups[at] >= 0) sums[groups[at]] += values[at];
  return sums;
}

/** Looks each id up in a table. -1 stays -1. @param {Int32Array} ids @param {Int32Array} table */
export function lookUp(ids, table) {
  const found = new Int32Array(ids.length);
  for (let at = 0; at < ids.length; at++) found[at] = ids[at] < 0 ? -1 : table[ids[at]];
  return found;
}

/**
 * The place of the first of the highest values, or -1 if none is above 0.
 * @param {Float64Array} values
 */
export function placeOfHighest(values) {
  let [place, highest] = [-1, 0];
  for (let at = 0; at < values.length; at++) {
    if (values[at] > highest) highest = values[(place = at)];
  }
  return place;
}

/**
 * Adds to each amount those of all that descend from it.
 * @param {Float64Array} own
 * @param {Int32Array} callerOf A caller comes before its callees, and -1 is none.
 */
export function withCallees(own, callerOf) {
  const total = own.slice();
  for (let at = total.length - 1; at > 0; at--)
    if (callerOf[at] >= 0) total[callerOf[at]] += total[at];
  return total;
}
