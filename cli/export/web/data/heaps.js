// Which moments the live and at-peak bytes of a slice stand for. Those are gauges, and do not add
// up over time. These are the rules of common/profile/merge.c and cli/query/footprint.c.
import { SECOND } from "../time.js";
import { intersection, secondsIn } from "./spans.js";

/** @typedef {import("./slice.js").Slice} Slice */
/** @typedef {ReturnType<typeof merged>[number]} Heap */

// The kinds of event, as in common/profile/profile.h.
const STARTED = 0;
export const RAN_EXEC = 1;
const LAST_STATE_LAG = 2 * SECOND;
const SHUTDOWN = 2 * SECOND;

/**
 * One state for each process, with the slots that hold its latest and its highest rows.
 * @param {Slice} slice
 */
function merged(slice) {
  const states = slice.slots.flatMap((slot) =>
    slot.heaps.map((heap) => ({ ...heap, slot: slot.index })),
  );
  const picked = states.filter((heap) => slice.hasProcess(heap.process));
  return [...Map.groupBy(picked, (heap) => heap.process).values()].map((all) => {
    const latest = all.reduce((a, b) => (b.time > a.time ? b : a));
    const highest = all.reduce((a, b) =>
      b.peak > a.peak || (b.peak === a.peak && b.peak_time < a.peak_time) ? b : a,
    );
    return {
      process: slice.data.processes[latest.process],
      since: latest.since,
      time: latest.time,
      live: latest.live,
      peak: highest.peak,
      peakTime: highest.peak_time,
      interval: all.reduce((most, heap) => Math.max(most, heap.interval), 0),
      /** -1 once its rows count for nothing. */
      slots: { latest: latest.slot, peak: highest.slot },
    };
  });
}

/**
 * A process has several entries after an exec. Each list is one process's, oldest first.
 * @param {Heap[]} heaps
 */
function lives(heaps) {
  /** @type {Heap[][]} */
  const found = [];
  const order = (/** @type {Heap} */ a, /** @type {Heap} */ b) =>
    a.process.pid - b.process.pid ||
    a.process.host.localeCompare(b.process.host) ||
    a.time - b.time;
  for (const heap of heaps.toSorted(order)) {
    const [a, b] = [found.at(-1)?.at(-1)?.process, heap.process];
    if (a?.pid && a.pid === b.pid && a.host === b.host && Math.abs(a.start - b.start) < SECOND)
      found.at(-1)?.push(heap);
    else found.push([heap]);
  }
  return found;
}

/**
 * When sampling first began, which a merged state forgets, and when it last began anew.
 * @param {Slice} slice
 * @param {Heap[][]} all
 */
function beginnings(slice, all) {
  const latestOf = new Map(
    all.flatMap((life) => life.map((heap) => [heap.process.id, life[life.length - 1]])),
  );
  const [seen, held] = [new Map(), new Map()];
  let from = all.flat().reduce((least, heap) => Math.min(least, heap.since), Infinity);
  let anew = 0;
  for (const point of slice.points) {
    const heap = latestOf.get(point.process);
    if (!heap || point.time >= heap.since) continue;
    if (point.heap || point.max_heap) {
      held.set(heap, point.time);
      from = Math.min(from, seen.get(heap) ?? slice.extent.from);
    }
    seen.set(heap, point.time);
  }
  for (const [heap, time] of held) {
    const isExec = (/** @type {Slice["events"][number]} */ event) =>
      event.kind === RAN_EXEC &&
      event.pid === heap.process.pid &&
      event.time >= time - LAST_STATE_LAG;
    if (!slice.events.some(isExec)) anew = Math.max(anew, heap.since);
  }
  return { from, anew };
}

/** The latest entries whose process has ended. @param {Slice} slice @param {Heap[]} latest */
function ended(slice, latest) {
  const events = Map.groupBy(
    slice.events.filter((event) => event.kind !== STARTED),
    (event) => event.pid,
  );
  const lastPoints = new Map(slice.points.map((point) => [point.process, point]));
  return latest.filter((heap) => {
    const point = lastPoints.get(heap.process.id);
    return events
      .get(heap.process.pid)
      ?.some(
        ({ time }) =>
          time > heap.since &&
          time >= heap.time - LAST_STATE_LAG &&
          !(point?.rss && point.time > time),
      );
  });
}

/** @param {Slice} slice */
export function heapsOf(slice) {
  const heaps = merged(slice);
  const all = lives(heaps);
  const latest = all.map((life) => life[life.length - 1]);
  const forget = (/** @type {Heap} */ heap) => ([heap.live, heap.slots.latest] = [0, -1]);
  for (const life of all) {
    const highest = life.reduce((a, b) => (b.peak >= a.peak ? b : a));
    life.slice(0, -1).forEach(forget);
    for (const heap of life) if (heap !== highest) heap.slots.peak = -1;
  }
  const { from, anew } = beginnings(slice, all);
  const sampled = { from, to: heaps.reduce((most, heap) => Math.max(most, heap.time), 0) };
  const gone = ended(slice, latest);
  // Once all have ended, those that ran last keep what they had at their exit.
  const lastRun = heaps.reduce((most, heap) => Math.max(most, heap.since), sampled.to - SHUTDOWN);
  gone
    .filter((heap) => heap.live && (gone.length < latest.length || heap.time <= lastRun))
    .forEach(forget);
  return {
    byProcess: new Map(heaps.map((heap) => [heap.process.id, heap])),
    highest: heaps.length ? heaps.reduce((a, b) => (b.peak > a.peak ? b : a)) : undefined,
    count: all.length,
    live: heaps.reduce((sum, heap) => sum + heap.live, 0),
    interval: heaps.reduce((most, heap) => Math.max(most, heap.interval), 0),
    sampled,
    anew,
    /** The recorded time in which a heap was sampled, which its rates are over. */
    seconds: secondsIn(intersection(slice.spans, [sampled])) || slice.seconds,
  };
}
