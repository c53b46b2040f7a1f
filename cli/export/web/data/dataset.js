// One stretch of a recording, as profctl wrote it: code, threads, and numbers in slots of time.
// A *row* is a pair of a stack and a thread, and a *cell* is one column of a row in one slot.
import { extentOf, union } from "./spans.js";
import { unpack } from "./unpack.js";

/** @typedef {ReturnType<typeof readSlots>[number]} Slot */
/** @typedef {Dataset["threads"][number]} Thread */
/** @typedef {import("./unpack.js").Lists} Lists */

const STATEMENT_LETTERS = 80;
const HIDDEN = "[filtered out]";

/**
 * Returns a function that takes the next so many items of a list.
 * @template T
 * @param {T[]} items
 */
export function taker(items) {
  let at = 0;
  return (/** @type {number} */ count) => items.slice(at, (at += count));
}

/** @param {Lists} lists @param {string[]} strings */
function readWindows(lists, strings) {
  const buckets = taker(lists.records("bucket", ["index", "count"]));
  const members = /** @type {const} */ ([
    "name",
    "start",
    "end",
    "recorded_ns",
    "open_ns",
    "count",
    "total_ns",
    "min_ns",
    "max_ns",
    "buckets",
  ]);
  return lists
    .records("window", [...members])
    .map((window) => ({ ...window, name: strings[window.name], buckets: buckets(window.buckets) }));
}

/** @param {Lists} lists @param {string[]} strings */
function readSlots(lists, strings) {
  const spans = taker(
    lists.records("span", ["start", "end"]).map(({ start, end }) => ({ from: start, to: end })),
  );
  const heaps = taker(
    lists.records("heap", ["process", "since", "time", "peak_time", "live", "peak", "interval"]),
  );
  const points = taker(
    lists.records("memory", [
      "time",
      "process",
      "rss",
      "max_rss",
      "pss",
      "max_pss",
      "heap",
      "max_heap",
    ]),
  );
  const windows = taker(readWindows(lists, strings));
  const slots = lists.records("slot", [
    "from",
    "to",
    "taken",
    "lost",
    "cost_ns",
    "whole_gpu",
    "host_time",
    "spans",
    "heaps",
    "points",
    "windows",
  ]);
  return slots.map((slot, index) => {
    const recorded = spans(slot.spans);
    const extent = extentOf(recorded);
    return {
      ...slot,
      index,
      extent,
      spans: recorded,
      heaps: heaps(slot.heaps),
      points: points(slot.points),
      windows: new Map(windows(slot.windows).map((window) => [window.name, window])),
      /** It lies within the slot's bounds even as an address spells them, in milliseconds. */
      middle: Math.min(Math.max((extent.from + extent.to) / 2, slot.from), slot.to - 1000),
    };
  });
}

export class Dataset {
  /** @param {PageData} facts @param {Lists} lists */
  constructor(facts, lists) {
    const { strings } = facts;
    const windows = taker(Array.from(lists.ids("thread.window"), (id) => strings[id]));
    this.facts = facts;
    this.lists = lists;
    this.metrics = new Map(facts.metrics.map((metric) => [metric.name, metric]));
    this.slots = readSlots(lists, strings);
    this.extent = extentOf(union(this.slots.flatMap((slot) => slot.spans)));
    this.processes = lists
      .records("process", ["pid", "start", "command", "host"])
      .map((process, id) => ({
        ...process,
        id,
        command: strings[process.command],
        host: strings[process.host],
      }));
    this.threads = lists
      .records("thread", ["process", "tid", "name", "task", "endpoint", "windows"])
      .map((thread) => ({
        process: this.processes[thread.process],
        tid: thread.tid,
        name: strings[thread.name],
        task: strings[thread.task],
        endpoint: strings[thread.endpoint],
        windows: windows(thread.windows),
      }));
    this.events = lists.records("event", ["time", "kind", "pid"]);
    this.threadOf = lists.ids("row.thread");
    /** A stack's caller has a smaller id than it has, or is -1. */
    this.callerOf = lists.ids("stack.caller");
    this.frameOf = lists.ids("stack.frame");
    this.functionOf = lists.ids("frame.function");
    this.kindOf = lists.ids("function.kind");
    this.code = {
      names: lists.ids("function.name"),
      files: lists.ids("function.file"),
      libraries: lists.ids("function.library"),
      lines: lists.ids("frame.line"),
    };
    /** The function that stands for the frames that --include and --exclude took out, or -1. */
    this.hidden = facts.filters ? this.code.names.indexOf(strings.indexOf(HIDDEN)) : -1;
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

  /** @param {string} name */
  metric(name) {
    return /** @type {Metric} */ (this.metrics.get(name));
  }

  /**
   * The cells of a stored column. Those of a slot lie from its start to the next slot's.
   * @param {number} column
   */
  cells(column) {
    return this.once(`cells ${column}`, () => {
      const { name, unit } = this.facts.metrics[column];
      const starts = [0];
      for (const count of this.lists.ids(`${name}.count`))
        starts.push(starts[starts.length - 1] + Math.max(count, 0));
      const [rows, values] = [this.lists.ids(`${name}.row`), this.lists.numbers(`${name}.value`)];
      return { starts, rows, values, scale: unit === "time" ? 1e-9 : 1 };
    });
  }

  /** @param {number} frame @returns {Place} */
  place(frame) {
    const [id, { strings }] = [this.functionOf[frame], this.facts];
    const { names, files, libraries, lines } = this.code;
    return {
      name: strings[names[id]],
      file: strings[files[id] || libraries[id]],
      line: lines[frame],
      kind: this.kindOf[id],
    };
  }

  /** The line on which the frame's function begins. @param {number} frame */
  firstLine(frame) {
    return this.lists.ids("function.line")[this.functionOf[frame]];
  }

  /** The frames of a stack, from its leaf to its root. @param {number} stack */
  frames(stack) {
    const frames = [];
    for (let at = stack; at >= 0; at = this.callerOf[at]) frames.push(this.frameOf[at]);
    return frames;
  }

  /** What the page has of the files that its code is in, by path. */
  get files() {
    const { sources, strings } = this.facts;
    return this.once(
      "files",
      () => new Map(Object.entries(sources).map(([id, source]) => [strings[Number(id)], source])),
    );
  }

  /**
   * A line's text without its indentation, cut to fit a sentence; or undefined.
   * @param {Place} place
   */
  statement({ file, line }) {
    const text = this.source(file).get(line)?.trim();
    return text && text.length > STATEMENT_LETTERS ? `${text.slice(0, STATEMENT_LETTERS)}…` : text;
  }

  /** The lines of a file that the page holds, by number. @param {string} path */
  source(path) {
    return this.once(`source ${path}`, () => {
      /** @type {Map<number, string>} */
      const lines = new Map();
      for (const [first, text] of this.files.get(path)?.runs ?? []) {
        text.split("\n").forEach((line, at) => lines.set(first + at, line));
      }
      return lines;
    });
  }
}

/** @param {PageData} facts */
export async function openDataset(facts) {
  return new Dataset(facts, await unpack(facts.pack));
}
