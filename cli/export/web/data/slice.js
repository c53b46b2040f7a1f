// A part of a dataset: some time, some threads, and all code or only the user's. Everything that
// the page shows is worked out from one, and equals what `profctl report` says of the same part.
import { awaitShares } from "./awaits.js";
import { facetNamed, isPicked } from "./facets.js";
import { heapsOf, RAN_EXEC } from "./heaps.js";
import { addByGroup, addCells, addMasked, lookUp, sumCells, withCallees } from "./passes.js";
import { sizesOf } from "./sizes.js";
import { extentOf, intersection, overlaps, secondsIn, union } from "./spans.js";

/** @typedef {import("./dataset.js").Dataset} Dataset */
/** @typedef {import("./dataset.js").Slot} Slot */

/**
 * A slot belongs to the time that holds its middle. A time within one slot gets that slot.
 * @param {Dataset} data @param {Span} span
 */
export function slotsIn(data, span) {
  const slots = data.slots.filter(({ middle }) => middle >= span.from && middle < span.to);
  return slots.length
    ? slots
    : data.slots.filter((slot) => slot.spans.some((each) => overlaps(each, span)));
}

/** @param {Dataset} data @param {string} pid */
function lifetimes(data, pid) {
  const ends = data.events.filter((event) => String(event.pid) === pid && event.kind > RAN_EXEC);
  const lives = data.processes.filter((process) => String(process.pid) === pid);
  return union(
    lives.map(({ start }) => ({
      from: start,
      to: ends.find(({ time }) => time > start)?.time ?? Infinity,
    })),
  );
}

/** @param {Dataset} data @param {Slot} slot @param {string} host */
function hasHost(data, { index }, host) {
  return data.metric("wall_s").needs.some((column) => {
    const { starts, rows } = data.cells(column);
    return rows
      .subarray(starts[index], starts[index + 1])
      .some((row) => data.threads[data.threadOf[row]].process.host === host);
  });
}

export class Slice {
  /** @param {Dataset} data @param {Span} span @param {View} picks @param {boolean} mine */
  constructor(data, span, picks, mine) {
    this.data = data;
    this.span = span;
    this.picks = picks;
    /** @type {"mine" | "all"} */
    this.way = mine ? "mine" : "all";
    /** For each row, or -1 where the export's filters dropped it. */
    this.stackOf = data.lists.ids(`${this.way}.stack`);
    this.threads = data.threads.map((thread) => isPicked(thread, picks));
    /** Whether a process is picked, by its id. */
    this.hasProcess = (/** @type {number} */ id) => {
      const { pid, host } = data.processes[id];
      return (
        (picks.process ?? String(pid || "")) === String(pid || "") && (picks.host ?? host) === host
      );
    };
    /**
     * The time of a slot that counts. That in which a window was open is laid end to end.
     * @type {(slot: Slot) => Span[]}
     */
    this.spansOf = (slot) => {
      if (picks.window === undefined) return slot.spans;
      const window = slot.windows.get(picks.window);
      return window
        ? [{ from: window.start, to: window.start + Math.max(window.recorded_ns / 1000, 1) }]
        : [];
    };
    this.slots = slotsIn(data, span).filter(
      (slot) =>
        this.spansOf(slot).length && (picks.host === undefined || hasHost(data, slot, picks.host)),
    );
    const recorded = union(this.slots.flatMap(this.spansOf));
    const alive = picks.process ? intersection(recorded, lifetimes(data, picks.process)) : [];
    this.spans = alive.length ? alive : recorded;
    this.extent = extentOf(this.spans);
    this.extent.to = Math.max(
      this.extent.to,
      this.slots.at(-1)?.windows.get(picks.window ?? "")?.end ?? 0,
    );
    this.seconds = secondsIn(this.spans);
    /** Whether its rows are only a part of their processes, whose memory cannot be split. */
    this.isNarrowed =
      data.facts.narrowed ||
      ["endpoint", "window", "thread", "task"].some((name) => picks[name] !== undefined);
    /** @type {import("./awaits.js").AwaitRule | undefined} */
    this.awaitRule = data.facts.picksEndpoints || picks.endpoint !== undefined ? "line" : undefined;
    /** @type {Map<string, any>} */
    this.known = new Map();
  }

  /**
   * Works something out at most once.
   * @template T
   * @param {string} key
   * @param {() => T} work
   * @returns {T}
   */
  once(key, work) {
    if (!this.known.has(key)) this.known.set(key, work());
    return this.known.get(key);
  }

  /** The same slice with other picks. @param {View} changes */
  with(changes) {
    const picks = { ...this.picks, ...changes };
    const isSame = Object.keys(changes).every((name) => changes[name] === this.picks[name]);
    return isSame
      ? this
      : this.once(
          `with ${JSON.stringify(picks)}`,
          () => new Slice(this.data, this.span, picks, this.way === "mine"),
        );
  }

  /** What a pick is called, such as "8597 MainThread". @param {string} name */
  labelOf(name) {
    const [facet, key] = [facetNamed(name), this.picks[name] ?? ""];
    const thread = this.data.threads.findLast((each) => facet?.keys(each).includes(key));
    return thread && facet ? facet.label(key, thread) : key;
  }

  /** Whether something that happened then lies in the slice's slots. @param {number} time */
  holds(time) {
    const { from, to } = this.once("reach", () =>
      extentOf(union(this.slots.flatMap((slot) => slot.spans))),
    );
    const all = this.data.extent;
    return (
      this.slots.length > 0 && (time > from || from === all.from) && (time <= to || to === all.to)
    );
  }

  get points() {
    return this.once("points", () =>
      this.slots.flatMap((slot) => slot.points).filter((point) => this.hasProcess(point.process)),
    );
  }

  get events() {
    const isOurs = (/** @type {number} */ pid) =>
      !this.picks.process || this.picks.process === String(pid);
    return this.once("events", () =>
      this.data.events.filter((event) => this.holds(event.time) && isOurs(event.pid)),
    );
  }

  /** @returns {ReturnType<typeof heapsOf>} */
  get heaps() {
    return this.once("heaps", () => heapsOf(this));
  }

  /** @param {import("./sizes.js").Measure} measure @returns {ReturnType<typeof sizesOf>} */
  sizes(measure) {
    return this.once(measure, () => sizesOf(this, measure));
  }

  /**
   * Where processes are summed this is PSS, in which a shared page counts once, and otherwise RSS.
   */
  get memory() {
    return this.sizes("pss")?.isSum ? this.sizes("pss") : this.sizes("rss");
  }

  /**
   * A sum that belongs to no row.
   * @param {"taken" | "lost" | "cost_ns" | "whole_gpu" | "host_time"} name
   */
  counter(name) {
    return this.slots.reduce((sum, slot) => sum + slot[name], 0);
  }

  /**
   * The rows of the slice's host, process and window, as 1. The other picks are filters within
   * those.
   */
  get whole() {
    return this.once("whole", () => {
      const { process, window, host } = this.picks;
      const threads = this.data.threads.map((thread) =>
        isPicked(thread, { process, window, host }),
      );
      return Uint8Array.from(this.data.threadOf, (thread) => Number(threads[thread]));
    });
  }

  /** Lost samples belong to no row, so a process or a window gets its share of them. */
  get samples() {
    const [all, lost] = [this.counter("taken"), this.counter("lost")];
    if (
      [this.picks.process, this.picks.window, this.picks.host].every((pick) => pick === undefined)
    )
      return { taken: all, lost };
    const taken = this.slots.reduce(
      (sum, slot) => sum + this.sumIn("samples", slot, this.whole),
      0,
    );
    return { taken, lost: Math.round(lost * Math.min(taken / (all || 1), 1)) };
  }

  /** Whether the metric was measured. Absent is not zero. @param {string} name */
  has(name) {
    const { metrics, facts, lists } = this.data;
    const isMeasured = (/** @type {number} */ column) => {
      const counts = lists.ids(`${facts.metrics[column].name}.count`);
      return this.slots.some((slot) => counts[slot.index] >= 0);
    };
    const needs = metrics.get(name)?.needs ?? [];
    return (
      needs.length > 0 &&
      needs.every(isMeasured) &&
      !(name === "max_live_bytes" && this.movesMaximum())
    );
  }

  /** A maximum belongs to its own line, and says nothing about the caller that it is charged to. */
  movesMaximum() {
    const { frameOf, lists } = this.data;
    const [all, most] = [lists.ids("all.stack"), this.weights("max_live_bytes")];
    return (
      this.way === "mine" &&
      this.stackOf.some((stack, row) => most[row] > 0 && frameOf[stack] !== frameOf[all[row]])
    );
  }

  /** Whether the metric was measured, and is not zero throughout. @param {string} name */
  shows(name) {
    return this.has(name) && this.slots.some((slot) => this.sumIn(name, slot) > 0);
  }

  /** The rows that are picked and were not dropped, as 1. */
  get picked() {
    return this.once("picked", () => {
      const { threadOf, facts } = this.data;
      const picked = new Uint8Array(threadOf.length).fill(1);
      if (!facts.filters && this.threads.every(Boolean)) return picked;
      for (let row = 0; row < picked.length; row++)
        picked[row] = this.threads[threadOf[row]] && this.stackOf[row] >= 0 ? 1 : 0;
      return picked;
    });
  }

  /** For each row, the last frame of its stack; -1 if it has none, or if the export hid that. */
  get leaves() {
    const { frameOf, functionOf, hidden } = this.data;
    return this.data.once(`leaves ${this.way}`, () => {
      const frames = lookUp(this.stackOf, frameOf);
      return hidden < 0
        ? frames
        : frames.map((frame) => (functionOf[frame] === hidden ? -1 : frame));
    });
  }

  /** How much of each row's awaiting a metric includes; undefined for none. @param {string} name */
  awaitsIn(name, rule = this.awaitRule) {
    if (!rule || !name.startsWith("wall_") || !this.has("await_s")) return undefined;
    return this.once(`awaits ${rule}`, () => awaitShares(this, rule));
  }

  /** The sum of a metric's picked cells in one slot. @param {string} name @param {Slot} slot */
  sumIn(name, slot, mask = this.picked) {
    const [{ index }, shares] = [slot, this.awaitsIn(name)];
    let awaited = 0;
    if (shares) this.eachCell("await_s", slot, (row, value) => (awaited += value * shares[row]));
    return this.data.metric(name).needs.reduce((sum, column) => {
      const cells = this.data.cells(column);
      return sum + sumCells(cells, cells.starts[index], cells.starts[index + 1], mask);
    }, awaited);
  }

  /**
   * A stored column for each row, whether that is picked or not. It is empty if all are zero.
   * @param {number} column
   */
  wholeColumn(column) {
    return this.once(`whole ${column}`, () => {
      const cells = this.data.cells(column);
      const { starts, rows, values, scale } = cells;
      const { facts, threads, threadOf } = this.data;
      const { merge } = facts.metrics[column];
      const sums = new Float64Array(rows.length && threadOf.length);
      if (merge === "sum") {
        for (const { index } of this.slots) addCells(sums, cells, starts[index], starts[index + 1]);
        return sums;
      }
      const heapOf = threads.map(({ process }) => this.heaps.byProcess.get(process.id));
      for (const { index } of this.slots) {
        for (let at = starts[index]; at < starts[index + 1]; at++) {
          const row = rows[at];
          if (merge === "max") sums[row] = Math.max(sums[row], values[at] * scale);
          else if ((heapOf[threadOf[row]]?.slots[merge] ?? index) === index)
            sums[row] += values[at];
        }
      }
      return sums;
    });
  }

  /**
   * For each row, the sum of the columns that a metric is made of. It is 0 for a row that is not
   * picked.
   * @param {string} name
   * @param {boolean} ofWhole Gives those of all rows of the slice's process and window instead.
   * @returns {Float64Array}
   */
  weights(name, ofWhole = false, rule = this.awaitRule) {
    return this.once(`weights ${name} ${ofWhole} ${rule}`, () => {
      const sums = new Float64Array(this.data.threadOf.length);
      const mask = ofWhole ? this.whole : this.picked;
      for (const column of this.data.metric(name).needs)
        addMasked(sums, this.wholeColumn(column), mask);
      const shares = ofWhole ? undefined : this.awaitsIn(name, rule);
      return shares
        ? this.weights("await_s").map((time, row) => sums[row] + time * shares[row])
        : sums;
    });
  }

  /**
   * A metric for each stack: its own, and with the stacks that go on from it.
   * @param {string} name
   */
  stacks(name) {
    return this.once(`stacks ${name}`, () => {
      const { callerOf } = this.data;
      const own = addByGroup(new Float64Array(callerOf.length), this.weights(name), this.stackOf);
      return { own, total: withCallees(own, callerOf) };
    });
  }

  /** The picked rows that have any number in this time. */
  get rows() {
    return this.once("rows", () => {
      const present = new Uint8Array(this.picked.length).fill(
        Number(this.slots.length === this.data.slots.length),
      );
      if (!present[0]) {
        this.data.facts.metrics.forEach((_, column) => {
          const { starts, rows } = this.data.cells(column);
          for (const { index } of this.slots)
            for (let at = starts[index]; at < starts[index + 1]; at++) present[rows[at]] = 1;
        });
      }
      const [rows, picked] = [new Int32Array(present.length), this.picked];
      let count = 0;
      for (let row = 0; row < present.length; row++)
        if (present[row] & picked[row]) rows[count++] = row;
      return rows.subarray(0, count);
    });
  }

  /**
   * Gives each picked cell of a metric in one slot.
   * @param {string} name
   * @param {Slot} slot
   * @param {(row: number, value: number) => void} take
   */
  eachCell(name, slot, take) {
    const [{ picked }, { index }, shares] = [this, slot, this.awaitsIn(name)];
    if (shares)
      this.eachCell("await_s", slot, (row, value) => shares[row] && take(row, value * shares[row]));
    for (const column of this.data.metric(name).needs) {
      const { starts, rows, values, scale } = this.data.cells(column);
      for (let at = starts[index], end = starts[index + 1]; at < end; at++)
        if (picked[rows[at]]) take(rows[at], values[at] * scale);
    }
  }
}
