// RSS, PSS or the heap over time, summed over a slice's processes as cli/query/rss.c sums them.
import { SECOND } from "../time.js";

/** @typedef {import("./slice.js").Slice} Slice */
/** @typedef {"rss" | "pss" | "heap"} Measure */
/** @typedef {{time: number, size: number, most: number}} Point */
/** @typedef {Point & {process: string, gone: boolean, parting?: boolean}} Change */

const POINTS_WANTED = 1000;
const SHORTEST_ROUND = 0.9 * SECOND;
const SILENCE = 3 * SECOND;
const GROWTH_NEEDS = 1.5 * SECOND;
const SHUTDOWN = 2 * SECOND;
const LONGEST_SERVICE_SHUTDOWN = 30 * SECOND;

/**
 * From each of these moments a process has another size.
 * @param {Slice} slice
 * @param {Measure} measure
 */
function changesOf(slice, measure) {
  const names = slice.data.processes.map(({ pid, start }) => `${pid} ${start}`);
  /** @type {Change[]} */
  const changes = slice.points.map((point) => ({
    time: point.time,
    process: names[point.process],
    size: point[measure],
    most: point[`max_${measure}`],
    gone: !point.rss,
  }));
  changes.sort((a, b) => a.time - b.time);
  const end = changes[changes.length - 1].time;
  // A process whose points end without a zero, as when profd was killed, counts a little longer.
  for (const last of new Map(changes.map((change) => [change.process, change])).values()) {
    if (!last.gone && last.time < end - SILENCE)
      changes.push({ ...last, time: last.time + SILENCE, size: 0, most: 0, gone: true });
  }
  const since = measure === "heap" ? slice.heaps.sampled.from : 0;
  const kept = changes.filter((change) => change.time >= since).sort((a, b) => a.time - b.time);
  const isGoneNext = new Map();
  for (const change of kept.toReversed()) {
    change.parting = isGoneNext.get(change.process);
    isGoneNext.set(change.process, change.gone);
  }
  return kept;
}

/** Each point gathers one round of the processes. @param {Change[]} changes */
function addUp(changes) {
  /** @type {Point[]} */
  const points = [];
  const [sizes, rounds] = [new Map(), new Map()];
  const last = changes[changes.length - 1];
  const step = (last.time - changes[0].time) / POINTS_WANTED;
  let [size, most, peak, roundStart, isSum, afterExit] = [0, 0, 0, 0, false, false];
  for (const change of changes) {
    const others = size - (sizes.get(change.process) ?? 0);
    isSum ||= others > 0 && change.size > 0;
    sizes.set(change.process, change.size);
    size = others + change.size;
    peak = Math.max(peak, size, others + change.most);
    most = Math.max(most, peak);
    // A service that shuts down one process at a time would otherwise seem to have shrunk.
    afterExit = change.gone || Boolean(afterExit && change.parting && points.length);
    if (afterExit) continue;
    const again = rounds.get(change.process) === points.length;
    if (!points.length || change.time - roundStart >= Math.max(step, again ? 1 : SHORTEST_ROUND)) {
      points.push({ time: 0, size: 0, most: 0 });
      roundStart = change.time;
    }
    points[points.length - 1] = {
      time: change.time,
      size,
      most: Math.max(points[points.length - 1].most, peak),
    };
    rounds.set(change.process, points.length);
    peak = 0;
  }
  if (last.gone) points.push({ time: last.time, size, most: peak });
  return { points, most, isSum };
}

/**
 * In bytes a second, leaving out what a shutdown frees; NaN if too little is known.
 * @param {Point[]} points
 * @param {boolean} isService
 */
function growthOf(points, isService) {
  let last = points.findLastIndex((point) => point.size);
  if (last < 0) return NaN;
  const [first, zero] = [points[0], points[last + 1]];
  const longest = isService ? LONGEST_SERVICE_SHUTDOWN : SHUTDOWN;
  const shutdown = zero ? Math.min(Math.max((zero.time - first.time) / 4, SHUTDOWN), longest) : 0;
  for (let at = last; zero && at > 0 && zero.time - points[at].time < shutdown; at--) {
    if (points[at].size < points[at - 1].size || points[at].size < 0.95 * points[at].most)
      last = at - 1;
  }
  const length = points[last].time - first.time;
  return length < GROWTH_NEEDS ? NaN : ((points[last].size - first.size) * SECOND) / length;
}

/** Undefined where that was not measured. @param {Slice} slice @param {Measure} measure */
export function sizesOf(slice, measure) {
  if (!slice.points.length || (measure === "heap" && !slice.heaps.count)) return undefined;
  if (measure === "pss" && slice.points.some((point) => point.rss && !point.pss)) return undefined;
  const changes = changesOf(slice, measure);
  if (!changes.length) return undefined;
  const { points, most, isSum } = addUp(changes);
  const since = measure === "heap" ? slice.heaps.anew : 0;
  const growth = growthOf(
    points.filter((point) => point.time >= since),
    isSum,
  );
  // A process without a pid stands for a whole group of a fleet's.
  return {
    measure,
    points,
    most,
    growth,
    isSum: isSum || !slice.data.processes[slice.points[0].process].pid,
  };
}
