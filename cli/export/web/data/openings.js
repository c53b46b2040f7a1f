// How often a slice's windows were opened and for how long, from histograms as in
// common/profile/histogram.c.

const PARTS = 32;

/** @param {number} index */
function middleOf(index) {
  const shift = Math.max(Math.floor(index / PARTS) - 1, 0);
  return (index - shift * PARTS) * 2 ** shift + Math.floor(2 ** shift / 2);
}

/**
 * Times are in seconds, and NaN if no opening closed.
 * @param {import("./slice.js").Slice} slice
 * @param {string} name
 */
export function openingsOf(slice, name) {
  const parts = slice.slots.flatMap((slot) => slot.windows.get(name) ?? []);
  const closed = parts.filter((part) => part.count);
  const sum = (/** @type {"count" | "total_ns" | "open_ns"} */ member) =>
    parts.reduce((all, part) => all + part[member], 0);
  const [count, total, open] = [sum("count"), sum("total_ns"), sum("open_ns")];
  const [least, most] = [
    Math.min(...closed.map((part) => part.min_ns)),
    Math.max(...closed.map((part) => part.max_ns)),
  ];
  const buckets = closed.flatMap((part) => part.buckets).sort((a, b) => a.index - b.index);
  const quantile = (/** @type {number} */ share) => {
    let seen = 0;
    const bucket = buckets.find((each) => (seen += each.count) >= share * count);
    return bucket ? Math.min(Math.max(middleOf(bucket.index), least), most) / 1e9 : NaN;
  };
  return {
    count,
    /** What to divide by for an amount per opening: some lie only partly within the slice. */
    worth: total && open > 0 ? (count * open) / total : count,
    wall_each_s: total / count / 1e9,
    p50_s: quantile(0.5),
    p99_s: quantile(0.99),
    max_s: count ? most / 1e9 : NaN,
  };
}
