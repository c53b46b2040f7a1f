// Numbers and names as people read them.

// The kinds of code, as in cli/export/markup.h.
export const OWN = 0;
export const NATIVE = 2;
export const MARKER = 3;

/** @param {number} ratio */
export function percent(ratio) {
  return ratio > 0 && ratio < 0.0005 ? "<0.1%" : `${(100 * (ratio || 0)).toFixed(1)}%`;
}

/** @param {number} value */
export function seconds(value) {
  const size = Math.abs(value);
  if (size >= 172800) return `${(value / 86400).toFixed(1)} d`;
  if (size >= 7200) return `${(value / 3600).toFixed(1)} h`;
  if (size >= 600) return `${(value / 60).toFixed(1)} min`;
  return size >= 0.9995 ? `${value.toFixed(2)} s` : `${Number((1000 * value).toPrecision(3))} ms`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(Math.abs(value), 1)) / 10));
  return `${(value / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} value */
export const count = (value) => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");

/** @param {number} value @param {string} noun */
export const counted = (value, noun) =>
  `${count(value)} ${noun}${value === 1 ? "" : /(s|ch)$/.test(noun) ? "es" : "s"}`;

/** Times are in seconds. @param {Unit} unit @param {number} value */
export const amount = (unit, value) =>
  ({ time: seconds, bytes, ratio: percent, count })[unit](value);

/** @param {number} before @param {number} after */
export function change(before, after) {
  if (!before || !after) return before === after ? "" : after ? "new" : "gone";
  return `${after >= before ? "+" : ""}${((100 * (after - before)) / Math.abs(before)).toFixed(1)}%`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** "cart.py", or "json/__init__.py". @param {string} path */
export function shortPath(path) {
  const parts = path.split("/");
  return parts.slice(parts.at(-1) === "__init__.py" ? -2 : -1).join("/");
}

/** "cart.py:12" @param {Place} place */
export const where = (place) =>
  shortPath(place.file) + (place.file && place.line ? `:${place.line}` : "");
