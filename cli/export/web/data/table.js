// A slice added up by line, function, file or owner, as cli/query/table.c and metric.c add it up.
import { NATIVE } from "../format.js";
import { facetNamed } from "./facets.js";

/** @typedef {import("./slice.js").Slice} Slice */
/** @typedef {import("./dataset.js").Dataset} Dataset */
/** @typedef {"line" | "source_line" | "function" | "file"} CodeGrouping */

const MATTERS_FROM_SHARE = 0.01;
const MATTERS_FROM_S = 0.1;

/** @param {number} part @param {number} whole */
const over = (part, whole) => (whole > 0 ? part / whole : NaN);

/**
 * The metrics that are no sum of columns. `own` gives another metric of the same group.
 * @type {Record<string, (own: (name: string) => number, table: Table, group: number) => number>}
 */
const FORMULAS = {
  utilization: (own) => over(own("cpu_s"), own("wall_s")),
  core_utilization: (own, table) =>
    over(own("cpu_s"), own("wall_s") * table.slice.data.facts.cores),
  loop_block_share: (own, table, group) => over(own("loop_block_s"), table.loopSeconds(group)),
  alloc_bytes_per_s: (own, table) => over(own("alloc_bytes"), table.slice.heaps.seconds),
  native_alloc_share: (own) =>
    over(Math.max(own("alloc_bytes") - own("python_alloc_bytes"), 0), own("alloc_bytes")),
  growth_bytes: (own) => own("alloc_bytes") - own("freed_bytes"),
  growth_bytes_per_s: (own, table) => over(own("growth_bytes"), table.slice.heaps.seconds),
  gpu_bytes: (own) => over(own("gpu_bytes_sum"), own("gpu_readings")),
};

/** Whether the page can work the metric out. @param {Metric} metric */
export const isKnown = (metric) =>
  metric.shown && (metric.addsUp || metric.merge === "max" || metric.name in FORMULAS);

export class Table {
  /** @param {Slice} slice @param {number} size Groups are numbers below this. */
  constructor(slice, size) {
    this.slice = slice;
    this.size = size;
    /** Side by side: each of these rows counts as the own of that group. @type {number[]} */
    this.rows = [];
    /** @type {number[]} */
    this.groupOf = [];
    /** @type {Map<string, Float64Array>} */
    this.known = new Map();
  }

  /** @param {number} row @param {number} group */
  charge(row, group) {
    this.rows.push(row);
    this.groupOf.push(group);
  }

  /** The groups that have a row. */
  get groups() {
    return [...new Set(this.groupOf)];
  }

  /** @param {Metric} metric */
  addUp(metric) {
    const [sums, weights, { rows, groupOf }] = [
      new Float64Array(this.size),
      this.slice.weights(metric.name),
      this,
    ];
    for (let at = 0; at < rows.length; at++) {
      sums[groupOf[at]] =
        metric.merge === "max"
          ? Math.max(sums[groupOf[at]], weights[rows[at]])
          : sums[groupOf[at]] + weights[rows[at]];
    }
    return sums;
  }

  /**
   * A metric for each group. It is NaN for a ratio of nothing.
   * @param {string} name
   * @returns {Float64Array}
   */
  values(name) {
    let values = this.known.get(name);
    if (values) return values;
    const formula = FORMULAS[name];
    values = formula
      ? new Float64Array(this.size).map((_, group) =>
          formula((other) => this.values(other)[group], this, group),
        )
      : this.addUp(this.slice.data.metric(name));
    this.known.set(name, values);
    return values;
  }

  /**
   * The groups that have the most of a metric, and more than `least`.
   * @param {string} name
   * @param {number} count
   * @param {(group: number) => boolean} isWanted
   */
  top(name, count, least = 0, isWanted = () => true) {
    const [values, best] = [this.values(name), /** @type {number[]} */ ([])];
    for (let group = 0; count && group < values.length; group++) {
      if (
        !(values[group] > (best.length < count ? least : values[best[count - 1]])) ||
        !isWanted(group)
      )
        continue;
      best.splice(best.findLastIndex((other) => values[other] >= values[group]) + 1, 0, group);
      best.length = Math.min(best.length, count);
    }
    return best;
  }

  /**
   * The wall time of the event loops that a group held up, as cli/query/loops.c weighs it.
   * @param {number} group
   */
  loopSeconds(group) {
    if (!this.known.has("loops")) {
      const { data } = this.slice;
      const loopOf = data.threads.map(({ process, tid }) => `${process.id} ${tid}`);
      const [walls, blocks, weighted] = [new Map(), new Map(), new Float64Array(this.size)];
      const held = this.slice.weights("loop_block_s");
      this.slice.weights("wall_s", true).forEach((wall, row) => {
        walls.set(loopOf[data.threadOf[row]], (walls.get(loopOf[data.threadOf[row]]) ?? 0) + wall);
      });
      this.rows.forEach((row, at) => {
        if (!held[row]) return;
        const [loop, of] = [loopOf[data.threadOf[row]], this.groupOf[at]];
        const block = blocks.get(`${of} ${loop}`) ?? { of, loop, time: 0 };
        block.time += held[row];
        blocks.set(`${of} ${loop}`, block);
      });
      for (const { of, loop, time } of blocks.values())
        weighted[of] += time ** 2 / Math.max(walls.get(loop), time);
      this.known.set(
        "loops",
        this.values("loop_block_s").map((time, of) => (time ? time ** 2 / weighted[of] : 0)),
      );
    }
    return Math.max(this.known.get("loops")?.[group] ?? 0, this.slice.seconds);
  }
}

/**
 * For each stack, 1 if no caller of its is in the same group. Recursion then counts once.
 * @param {Dataset} data
 * @param {Int32Array} groupOfFrame
 */
function outermost({ callerOf, frameOf }, groupOfFrame) {
  const [firstCallee, sibling] = [
    new Int32Array(callerOf.length + 1).fill(-1),
    new Int32Array(callerOf.length),
  ];
  const [depths, flags] = [new Int32Array(groupOfFrame.length), new Uint8Array(callerOf.length)];
  for (let stack = 0; stack < callerOf.length; stack++) {
    sibling[stack] = firstCallee[callerOf[stack] + 1];
    firstCallee[callerOf[stack] + 1] = stack;
  }
  const visit = (/** @type {number} */ caller) => {
    for (let stack = firstCallee[caller + 1]; stack >= 0; stack = sibling[stack]) {
      flags[stack] = Number(depths[groupOfFrame[frameOf[stack]]]++ === 0);
      visit(stack);
      depths[groupOfFrame[frameOf[stack]]]--;
    }
  };
  visit(-1);
  return flags;
}

/**
 * Each group is the frame that names it. By source line, native code is also the own of its Python
 * caller.
 */
export class CodeTable extends Table {
  /** @param {Slice} slice @param {CodeGrouping} by */
  constructor(slice, by) {
    const { lists, frameOf, functionOf, callerOf, kindOf, hidden } = slice.data;
    super(slice, functionOf.length);
    this.by = by;
    this.groupOfFrame = lists.ids(`frame.by_${by}`);
    for (const row of slice.rows) {
      let stack = slice.stackOf[row];
      if (functionOf[frameOf[stack]] !== hidden)
        this.charge(row, this.groupOfFrame[frameOf[stack]]);
      if (by !== "source_line" || kindOf[functionOf[frameOf[stack]]] !== NATIVE) continue;
      while (stack >= 0 && kindOf[functionOf[frameOf[stack]]] === NATIVE) stack = callerOf[stack];
      if (stack >= 0) this.charge(row, this.groupOfFrame[frameOf[stack]]);
    }
  }

  /** Callers with nothing of their own are among them. */
  get groups() {
    return this.slice.once(`groups ${this.by}`, () => {
      const { callerOf, frameOf, functionOf, hidden } = this.slice.data;
      const [isUsed, isListed, groups] = [
        new Uint8Array(callerOf.length),
        new Uint8Array(this.size),
        /** @type {number[]} */ ([]),
      ];
      for (const row of this.slice.rows) isUsed[this.slice.stackOf[row]] = 1;
      for (let stack = callerOf.length - 1; stack >= 0; stack--) {
        if (!isUsed[stack]) continue;
        if (callerOf[stack] >= 0) isUsed[callerOf[stack]] = 1;
        if (functionOf[frameOf[stack]] !== hidden) isListed[this.groupOfFrame[frameOf[stack]]] = 1;
      }
      for (let group = 0; group < this.size; group++) if (isListed[group]) groups.push(group);
      return groups;
    });
  }

  /** @param {Metric} metric */
  addUp(metric) {
    return metric.withCallees ? this.withCallees(metric.name) : super.addUp(metric);
  }

  /** For each stack, whether it adds to its group's total. */
  get counts() {
    const { data } = this.slice;
    return data.once(`outermost ${this.by}`, () => outermost(data, this.groupOfFrame));
  }

  /** Any metric that adds up, with that of each group's callees. @param {string} name */
  withCallees(name) {
    return this.slice.once(`callees ${this.by} ${name}`, () => {
      const [sums, { total }, { frameOf }, { counts }] = [
        new Float64Array(this.size),
        this.slice.stacks(name),
        this.slice.data,
        this,
      ];
      for (let stack = 0; stack < total.length; stack++)
        if (counts[stack]) sums[this.groupOfFrame[frameOf[stack]]] += total[stack];
      return sums;
    });
  }

  /** @param {number} group @returns {Place} */
  place(group) {
    const { data } = this.slice;
    const place = data.place(group);
    if (this.by === "function") place.line = data.firstLine(group);
    return this.by === "file" ? { ...place, name: place.file ? "" : place.name, line: 0 } : place;
  }
}

/** Each group is an index into `owners`. */
export class OwnerTable extends Table {
  /** @param {Slice} slice @param {string} name The name of a facet. */
  constructor(slice, name) {
    const { keys, label } = /** @type {import("./facets.js").Facet} */ (facetNamed(name));
    /** @type {Map<string, {key: string, label: string, group: number}>} */
    const owners = new Map();
    const groups = slice.data.threads.map((thread) =>
      keys(thread).map((key) => {
        const group = owners.get(key)?.group ?? owners.size;
        owners.set(key, { key, label: label(key, thread), group });
        return group;
      }),
    );
    super(slice, owners.size);
    this.owners = [...owners.values()];
    const { threadOf, functionOf, frameOf, hidden } = slice.data;
    for (const row of slice.rows) {
      if (hidden >= 0 && functionOf[frameOf[slice.stackOf[row]]] === hidden) continue;
      for (const group of groups[threadOf[row]]) this.charge(row, group);
    }
  }
}

/** @param {Slice} slice @param {CodeGrouping} by */
export const codeTable = (slice, by) => slice.once(`table ${by}`, () => new CodeTable(slice, by));

/** @param {Slice} slice @param {string} name */
export const ownerTable = (slice, name) =>
  slice.once(`table ${name}`, () => new OwnerTable(slice, name));

/**
 * A metric of the whole slice, or 0 if it was not measured.
 * @param {Slice} slice
 * @param {string} name
 */
export function total(slice, name) {
  const table = slice.once("totals", () => {
    const { functionOf, frameOf, hidden } = slice.data;
    const all = new Table(slice, 1);
    for (const row of slice.rows)
      if (functionOf[frameOf[slice.stackOf[row]]] !== hidden) all.charge(row, 0);
    return all;
  });
  return slice.has(name) ? table.values(name)[0] : 0;
}

/**
 * The lines that hold up an event loop enough to matter, the worst first. See cli/query/blocking.c.
 * @param {Slice} slice
 */
export function blockers(slice) {
  return slice.once("blockers", () => {
    if (!slice.shows("loop_block_s")) return [];
    const { lists, frameOf, functionOf, hidden } = slice.data;
    const [culprits, held, table] = [
      lists.ids(`${slice.way}.culprit`),
      slice.weights("loop_block_s"),
      new Table(slice, functionOf.length),
    ];
    for (const row of slice.rows) if (held[row]) table.charge(row, frameOf[culprits[row]]);
    const [times, shares, longest] = ["loop_block_s", "loop_block_share", "longest_block_s"].map(
      (name) => table.values(name),
    );
    return table.groups
      .filter(
        (frame) =>
          (shares[frame] >= MATTERS_FROM_SHARE || longest[frame] >= MATTERS_FROM_S) &&
          functionOf[frame] !== hidden,
      )
      .sort((a, b) => times[b] - times[a])
      .map((frame) => ({
        place: slice.data.place(frame),
        time: times[frame],
        share: shares[frame],
        longest: longest[frame],
      }));
  });
}
