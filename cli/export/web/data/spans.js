// Sets of time, as spans that are in order and apart.

/** @param {Span[]} spans */
export function union(spans) {
  /** @type {Span[]} */
  const joined = [];
  for (const { from, to } of spans.toSorted((a, b) => a.from - b.from)) {
    const last = joined.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else if (from < to) joined.push({ from, to });
  }
  return joined;
}

/** @param {Span[]} first @param {Span[]} second */
export function intersection(first, second) {
  const shared = [];
  for (
    let i = 0, j = 0;
    i < first.length && j < second.length;
    first[i].to < second[j].to ? i++ : j++
  ) {
    const [from, to] = [
      Math.max(first[i].from, second[j].from),
      Math.min(first[i].to, second[j].to),
    ];
    if (from < to) shared.push({ from, to });
  }
  return shared;
}

/** @param {Span[]} spans */
export const secondsIn = (spans) => spans.reduce((sum, { from, to }) => sum + (to - from), 0) / 1e6;

/** @param {Span[]} spans @returns {Span} */
export const extentOf = (spans) => ({ from: spans[0]?.from ?? 0, to: spans.at(-1)?.to ?? 0 });

/** @param {Span} a @param {Span} b */
export const overlaps = (a, b) => a.from < b.to && b.from < a.to;
