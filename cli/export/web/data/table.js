// A slice added up by line, function, file or owner, as cli/query/table.c and metric.c add it up.
import { NATIVE } from "../format.js";
import { facetNamed } from "./facets.js";
import { addByGroup, lookUp, placeOfHighest } from "./passes.js";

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
  /**
   * @param {Slice} slice
   * @param {number} size Groups are numbers below this.
   * @param {Int32Array[]} layers Each gives for every row a group that it is the own of, or -1.
   *   Most tables have one.
   */
  constructor(slice, size, layers) {
    this.slice = slice;
    this.size = size;
    this.layers = layers;
    this.awaitRule = slice.awaitRule;
    /** @type {Map<string, Float64Array>} */
    this.known = new Map();
  }

  /** The groups that have a row. */
  get groups() {
    const [isUsed, { rows }] = [new Uint8Array(this.size), this.slice];
    for (const groupOf of this.layers)
      for (let at = 0; at < rows.length; at++)
        if (groupOf[rows[at]] >= 0) isUsed[groupOf[rows[at]]] = 1;
    return [...isUsed.keys()].filter((group) => isUsed[group]);
  }

  /** @param {Metric} metric */
  addUp(metric) {
    const [sums, weights] = [
      new Float64Array(this.size),
      this.slice.weights(metric.name, false, this.awaitRule),
    ];
    for (const groupOf of this.layers) {
      if (metric.merge !== "max") addByGroup(sums, weights, groupOf);
      else
        groupOf.forEach((group, row) => weights[row] > sums[group] && (sums[group] = weights[row]));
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
    const [values, best] = [this.values(name).slice(), /** @type {number[]} */ ([])];
    while (best.length < count) {
      const group = placeOfHighest(values);
      if (!(values[group] > least)) break;
      if (isWanted(group)) best.push(group);
      values[group] = 0;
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
      for (const groupOf of this.layers) {
        groupOf.forEach((of, row) => {
          if (of < 0 || !held[row]) return;
          const loop = loopOf[data.threadOf[row]];
          const block = blocks.get(`${of} ${loop}`) ?? { of, loop, time: 0 };
          block.time += held[row];
          blocks.set(`${of} ${loop}`, block);
        });
      }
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
 * For each row that ends in native code, the frame of Python that called that; otherwise -1.
 * @param {Slice} slice
 */
function pythonCallers({ data, stackOf }) {
  const { kindOf, functionOf, frameOf, callerOf } = data;
  return stackOf.map((leaf) => {
    let stack = leaf;
    while (stack >= 0 && kindOf[functionOf[frameOf[stack]]] === NATIVE) stack = callerOf[stack];
    return stack >= 0 && stack !== leaf ? frameOf[stack] : -1;
  });
}

/**
 * Each group is the frame that names it. By source line, native code is also the own of its Python
 * caller.
 */
export class CodeTable extends Table {
  /** @param {Slice} slice @param {CodeGrouping} by */
  constructor(slice, by) {
    const { lists, functionOf, kindOf } = slice.data;
    const groupOfFrame = lists.ids(`frame.by_${by}`);
    const owes = by === "source_line" && kindOf.includes(NATIVE);
    const frames = owes ? [slice.leaves, pythonCallers(slice)] : [slice.leaves];
    super(
      slice,
      functionOf.length,
      frames.map((each) => lookUp(each, groupOfFrame)),
    );
    this.by = by;
    this.groupOfFrame = groupOfFrame;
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
      const { rows, stackOf } = this.slice;
      for (let at = 0; at < rows.length; at++) isUsed[stackOf[rows[at]]] = 1;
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
    // A thread's rows may lie in several windows at once.
    const { leaves, data } = slice;
    const threadOf = data.facts.filters
      ? data.threadOf.map((thread, row) => (leaves[row] < 0 ? -1 : thread))
      : data.threadOf;
    const length = groups.reduce((most, each) => Math.max(most, each.length), 0);
    const layers = Array.from({ length }, (_, at) =>
      lookUp(
        threadOf,
        Int32Array.from(groups, (each) => each[at] ?? -1),
      ),
    );
    super(slice, owners.size, layers);
    this.owners = [...owners.values()];
    this.awaitRule = name === "endpoint" ? /** @type {const} */ ("endpoint") : slice.awaitRule;
  }
}

/** @param {Slice} slice @param {CodeGrouping} by */
export const codeTable = (slice, by) => slice.once(`table ${by}`, () => new CodeTable(slice, by));

/** @param {Slice} slice @param {string} name */
export const ownerTable = (slice, name) =>
  slice.once(`table ${name}`, () => new OwnerTable(slice, name));

/**
 * A stored or summed metric of the whole slice, or 0 if it was not measured.
 * @param {Slice} slice
 * @param {string} name
 */
export function total(slice, name) {
  const { leaves, data } = slice;
  if (!slice.has(name)) return 0;
  if (data.metric(name).flows && data.hidden < 0)
    return slice.once(`total ${name}`, () =>
      slice.slots.reduce((sum, slot) => sum + slice.sumIn(name, slot), 0),
    );
  return slice
    .once("totals", () => new Table(slice, 1, [leaves.map((frame) => Math.min(frame, 0))]))
    .values(name)[0];
}

/**
 * The lines that hold up an event loop enough to matter, the worst first. See cli/query/blocking.c.
 * @param {Slice} slice
 */
export function blockers(slice) {
  return slice.once("blockers", () => {
    if (!slice.shows("loop_block_s")) return [];
    const { lists, frameOf, functionOf, hidden } = slice.data;
    const table = new Table(slice, functionOf.length, [
      lookUp(lists.ids(`${slice.way}.culprit`), frameOf),
    ]);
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
