// Compares one metric of two slices per second, and tells change from noise. This is the judgement
// of cli/query/contrast.c, which explains it, with slots for chunks. A test holds the two together.
import { OWN } from "../format.js";
import { secondsIn } from "./spans.js";
import { codeTable, total } from "./table.js";
import { matchTwins } from "./twins.js";

/** @typedef {import("./slice.js").Slice} Slice */
/** @typedef {{amount: number, squares: number}} Sums */
/** @typedef {{before: number, after: number, noise: number, significant: boolean}} Change */
/**
 * @typedef {{place: Place, side: number, own: Sums[], withCallees: Sums[], blocks: number, samples:
 *   number}} Row
 */

const FALSE_ALARM_RATE = 0.02;
const FEWEST_ERRORS = 3;
const TOUCHED_GRAIN_BYTES = 256 * 1024;
const ACCOUNTED_SHARE = 0.5;
const CAUSE_SHARE = 0.2;
const MOST_CAUSES = 5;
const OWN_CAUSES_FIRST = 3;

/** What one side's amounts are measured with. @param {Slice} slice @param {Metric} metric */
function scaleOf(slice, metric) {
  const hosts = slice.counter("host_time") / 1e6 / secondsIn(slice.spans) || 1;
  const cpu = slice.slots.reduce((sum, slot) => sum + slice.sumIn("cpu_s", slot, slice.whole), 0);
  // The rate may have been lowered, and then each sample stands for more.
  const sample = Math.max(slice.data.facts.sampleNs / 1e9, cpu / (slice.samples.taken || Infinity));
  const ofBytes = metric.heap ? Math.max(slice.heaps.interval, 1) : TOUCHED_GRAIN_BYTES;
  return {
    seconds: (!metric.flows ? 1 : metric.heap ? slice.heaps.seconds : slice.seconds) * hosts,
    slots: slice.slots.length,
    grain: metric.unit === "time" ? sample : metric.unit === "bytes" ? ofBytes : 1,
  };
}

/** Many rows give chance many tries. @param {number} rows */
const errorsFor = (rows) =>
  Math.max(FEWEST_ERRORS, Math.sqrt(2 * Math.log((rows + 1) / FALSE_ALARM_RATE)));

export class Contrast {
  /** @param {Slice[]} sides Before and after. @param {Metric} metric It must add up. */
  constructor(sides, metric) {
    this.sides = sides;
    this.metric = metric;
    this.scales = sides.map((slice) => scaleOf(slice, metric));
    this.twinOf = matchTwins(sides);
  }

  /**
   * For each group, the sum over the slots of its amount squared over the slot's seconds.
   * @param {number} side
   * @param {number} size
   * @param {(row: number, add: (group: number) => void) => void} groupsOf Names the groups that a
   *   row counts in.
   */
  squares(side, size, groupsOf) {
    const [slice, squares, amounts] = [
      this.sides[side],
      new Float64Array(size),
      new Float64Array(size),
    ];
    /** @type {number[]} */
    const touched = [];
    let current = 0;
    const add = (/** @type {number} */ group) => {
      if (!amounts[group]) touched.push(group);
      amounts[group] += current;
    };
    for (const slot of this.metric.flows ? slice.slots : []) {
      const seconds = slot.host_time / 1e6 || secondsIn(slice.spansOf(slot));
      slice.eachCell(this.metric.name, slot, (row, value) => {
        current = value;
        groupsOf(row, add);
      });
      for (const group of touched.splice(0))
        [squares[group], amounts[group]] = [squares[group] + amounts[group] ** 2 / seconds, 0];
    }
    return squares;
  }

  /**
   * @param {Sums[]} sums
   * @param {number} errors
   * @param {number} [grain] In place of the sides' own.
   * @returns {Change}
   */
  judge(sums, errors, grain) {
    const { scales } = this;
    const [before, after] = sums.map(({ amount }, side) => amount / scales[side].seconds);
    const pooled = (sums[0].amount + sums[1].amount) / (scales[0].seconds + scales[1].seconds);
    const variance = (/** @type {number} */ side, /** @type {number} */ rate) => {
      const [{ amount, squares }, scale] = [sums[side], scales[side]];
      const scatter = (squares - amount ** 2 / scale.seconds) / Math.max(scale.slots - 1, 1);
      return Math.max(rate * (grain ?? scale.grain), scatter) / scale.seconds;
    };
    const noise =
      errors *
      Math.sqrt(
        Math.max(
          variance(0, pooled) + variance(1, pooled),
          variance(0, before) + variance(1, after),
        ),
      );
    return { before, after, noise, significant: Math.abs(after - before) > noise };
  }

  /** The rows of both sides, matched by name. @param {import("./table.js").CodeGrouping} by */
  match(by) {
    /** @type {Map<string, Row>} */
    const rows = new Map();
    const { name, heap, unit } = this.metric;
    const none = () => this.sides.map(() => ({ amount: 0, squares: 0 }));
    this.sides.forEach((slice, side) => {
      const [table, { callerOf, frameOf }] = [codeTable(slice, by), slice.data];
      const {
        groupOfFrame,
        counts,
        layers: [ownGroups],
      } = table;
      const own = this.squares(
        side,
        table.size,
        (row, add) => ownGroups[row] >= 0 && add(ownGroups[row]),
      );
      const withCallees = this.squares(side, table.size, (row, add) => {
        for (let stack = slice.stackOf[row]; stack >= 0; stack = callerOf[stack])
          if (counts[stack]) add(groupOfFrame[frameOf[stack]]);
      });
      for (const group of table.groups) {
        const place = table.place(group);
        const key = `${this.twinOf(place.file)}\n${place.name}\n${by === "line" ? place.line - slice.data.firstLine(group) : 0}`;
        const row = rows.get(key) ?? {
          place,
          side,
          own: none(),
          withCallees: none(),
          blocks: 0,
          samples: 0,
        };
        rows.set(key, Object.assign(row, { place, side }));
        row.own[side].amount += table.values(name)[group];
        row.own[side].squares += own[group];
        row.withCallees[side].amount += table.withCallees(name)[group];
        row.withCallees[side].squares += withCallees[group];
        if (!heap || unit !== "count") continue;
        row.blocks += table.withCallees("alloc_count")[group];
        row.samples += table.withCallees("alloc_samples")[group];
      }
    });
    return [...rows.values()];
  }

  get ofAll() {
    const sums = this.sides.map((slice, side) => {
      const { leaves } = slice;
      const squares = this.squares(side, 1, (row, add) => leaves[row] >= 0 && add(0));
      return { amount: total(slice, this.metric.name), squares: squares[0] };
    });
    return this.judge(sums, FEWEST_ERRORS);
  }

  /**
   * Those that changed come first. Where they do not account for a change of the total, the causes
   * are the callers that hold most of it.
   * @param {import("./table.js").CodeGrouping} by
   */
  compare(by) {
    const [all, { ofAll }] = [this.match(by), this];
    const moved = (/** @type {Change} */ each) => each.after - each.before;
    // A sampled block stands for more blocks the smaller they are, so each row has its own grain.
    const grainOf = (/** @type {Row} */ row) =>
      row.samples ? Math.max(row.blocks / row.samples, 1) : undefined;
    const measured = all.filter((row) => row.own[0].amount || row.own[1].amount);
    const rows = measured.map((row) => ({
      ...row,
      ...this.judge(row.own, errorsFor(measured.length), grainOf(row)),
    }));
    rows.sort(
      (a, b) =>
        Number(b.significant) - Number(a.significant) ||
        Math.abs(moved(b)) - Math.abs(moved(a)) ||
        b.after - a.after,
    );
    const accounted = rows
      .filter(
        (row) =>
          row.significant && moved(row) * moved(ofAll) > 0 && row.place.name !== "[unknown line]",
      )
      .reduce((sum, row) => sum + moved(row), 0);
    if (!ofAll.significant || accounted / moved(ofAll) >= ACCOUNTED_SHARE)
      return { total: ofAll, rows, causes: [] };
    // Every caller up to the root holds a change. The one that it makes up the most of is nearest.
    const nearness = (/** @type {Change} */ each) =>
      Math.abs(moved(each)) ** 4 / Math.max(each.before, each.after) ** 3;
    const callers = all
      .map((row) => ({ ...row, ...this.judge(row.withCallees, FEWEST_ERRORS, grainOf(row)) }))
      .filter((row) => moved(row) / moved(ofAll) >= CAUSE_SHARE)
      .reverse()
      .sort((a, b) => nearness(b) - nearness(a));
    const own = callers.filter((row) => row.place.kind === OWN).slice(0, OWN_CAUSES_FIRST);
    const kept = new Set([...new Set([...own, ...callers])].slice(0, MOST_CAUSES));
    return { total: ofAll, rows, causes: callers.filter((row) => kept.has(row)) };
  }
}
