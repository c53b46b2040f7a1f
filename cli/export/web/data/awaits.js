// Under an event loop, a request that waits is on no thread, so an endpoint's wall time includes
// what it awaited, less what a thread pool did for it meanwhile. See cli/query/request_waits.c.

/** @typedef {"line" | "endpoint"} AwaitRule Which of the two is to come out right. */

/** @param {number} awaited @param {number} pool */
const shareLeft = (awaited, pool) => 1 - Math.min(Math.max(pool, 0) / awaited, 1);

/**
 * For each row, the share of its awaiting that counts as wall time.
 * @param {import("./slice.js").Slice} slice
 * @param {AwaitRule} rule
 */
export function awaitShares(slice, rule) {
  const { threads, threadOf, lists } = slice.data;
  const [walls, awaits] = [slice.weights("wall_s", true), slice.weights("await_s", true)];
  const awaitsPool = lists.ids("row.awaits_pool");
  const known = new Map();
  /** @type {{pool: number, poolAwait: number, otherAwait: number}[]} */
  const overlaps = threads.map(({ process, endpoint }) => {
    const key = `${process.id} ${endpoint}`;
    if (!known.has(key)) known.set(key, { pool: 0, poolAwait: 0, otherAwait: 0 });
    return known.get(key);
  });
  threadOf.forEach((thread, row) => {
    if (!threads[thread].task) overlaps[thread].pool += walls[row];
    overlaps[thread][awaitsPool[row] ? "poolAwait" : "otherAwait"] += awaits[row];
  });
  return awaits.map((awaited, row) => {
    const { pool, poolAwait, otherAwait } = overlaps[threadOf[row]];
    if (!awaited || !threads[threadOf[row]].endpoint) return 0;
    if (awaitsPool[row]) return shareLeft(poolAwait, pool);
    return rule === "endpoint" ? shareLeft(otherAwait, pool - poolAwait) : 1;
  });
}
