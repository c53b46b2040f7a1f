// Finds which files of two slices are the same although their folder changed, as cli/query/twins.c
// does. Files are twins if their paths end alike, the longest ending first, unless one process ran
// both.

/** @typedef {import("./slice.js").Slice} Slice */
/** @typedef {{path: string, pids: Set<number>[], leader?: TwinFile}} TwinFile */

/** @param {Slice[]} sides */
function filesOf(sides) {
  /** @type {Map<string, TwinFile>} */
  const files = new Map();
  sides.forEach(({ data, rows, stackOf }, side) => {
    const seenIn = new Float64Array(data.callerOf.length).fill(-1);
    for (const row of rows) {
      const { pid } = data.threads[data.threadOf[row]].process;
      for (
        let stack = stackOf[row];
        stack >= 0 && seenIn[stack] !== pid;
        stack = data.callerOf[stack]
      ) {
        const path = data.place(data.frameOf[stack]).file;
        if (!files.has(path)) files.set(path, { path, pids: [new Set(), new Set()] });
        files.get(path)?.pids[side].add(pid);
        seenIn[stack] = pid;
      }
    }
  });
  return files;
}

/** @param {TwinFile} before @param {TwinFile} after */
function weigh(before, after) {
  const [a, b] = [before.path, after.path];
  let [end, start] = [0, 0];
  for (let i = a.length, j = b.length; i && j && a[--i] === b[--j];) end += Number(a[i] === "/");
  while (start < a.length && a[start] === b[start]) start++;
  return { before, after, end, start };
}

/** @param {TwinFile} file @returns {TwinFile} */
const leaderOf = (file) => (file.leader ? leaderOf(file.leader) : file);

/** Returns a function that gives one path for all the twins of a path. @param {Slice[]} sides */
export function matchTwins(sides) {
  const files = filesOf(sides);
  const namesakes = Map.groupBy(files.values(), ({ path }) =>
    path.slice(path.lastIndexOf("/") + 1),
  );
  const candidates = [...namesakes.values()].flatMap((all) =>
    all.flatMap((a) =>
      all.filter((b) => a !== b && a.pids[0].size && b.pids[1].size).map((b) => weigh(a, b)),
    ),
  );
  const isOnBothSides = (/** @type {TwinFile} */ file) => file.pids.every((pids) => pids.size);
  for (const candidate of candidates.sort((a, b) => b.end - a.end || b.start - a.start)) {
    const [old, renewed] = [leaderOf(candidate.before), leaderOf(candidate.after)];
    if (old === renewed || (isOnBothSides(old) && isOnBothSides(renewed))) continue;
    if (old.pids.some((pids, side) => [...pids].some((pid) => renewed.pids[side].has(pid))))
      continue;
    old.pids.forEach((pids, side) => pids.forEach((pid) => renewed.pids[side].add(pid)));
    old.leader = renewed;
  }
  return (/** @type {string} */ path) => leaderOf(files.get(path) ?? { path, pids: [] }).path;
}
