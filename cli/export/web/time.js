// Shows and reads times, all in one zone: the browser's, or UTC.

export const SECOND = 1e6;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
const UNITS = new Map([
  ["s|secs?|seconds?", SECOND],
  ["m|mins?|minutes?", MINUTE],
  ["h|hrs?|hours?", HOUR],
  ["d|days?", DAY],
  ["w|weeks?", 7 * DAY],
  ["months?", 30 * DAY],
]);
const TICK_STEPS = [
  [1, 2, 5, 10, 15, 30],
  [60, 120, 300, 600, 900, 1800],
  [3600, 7200, 10800, 21600, 43200],
].flat();

let isUtc = false;

/** @param {boolean} utc */
export function useUtc(utc) {
  isUtc = utc;
}

export const browserZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** What the zone's clocks show then, as if that were UTC. @param {number} time */
const wallOf = (time) => time - (isUtc ? 0 : new Date(time / 1000).getTimezoneOffset() * MINUTE);

/** @param {number} wall */
function timeOf(wall) {
  const guess = wall - (wallOf(wall) - wall);
  return wall - (wallOf(guess) - guess);
}

/** @param {number} time */
const spelled = (time) => new Date(wallOf(time) / 1000).toISOString();
/** "03:12:44" @param {number} time */
export const clock = (time) => spelled(time).slice(11, 19);
/** "2024-05-01" @param {number} time */
const date = (time) => spelled(time).slice(0, 10);
/** @param {number} time */
export const moment = (time) => `${date(time)} ${clock(time)}`;
/**
 * Chunks are about a second long, so the nearest whole seconds hold the same ones.
 * @param {number} time
 */
export const nearestSecond = (time) => Math.round(time / SECOND) * SECOND;

/** @param {Span} span */
export function stretch(span) {
  const [from, to] = [nearestSecond(span.from), nearestSecond(span.to)];
  return `${moment(from)} to ${date(from) === date(to) ? clock(to) : moment(to)}`;
}

/** @param {Sentence} parts */
export const sentence = (parts) =>
  parts.map((part) => (typeof part === "number" ? moment(part) : part)).join("");

/** A round length, such as "5 minutes". @param {number} length */
export function lengthText(length) {
  const names = /** @type {const} */ ([
    ["day", DAY],
    ["hour", HOUR],
    ["minute", MINUTE],
    ["second", SECOND],
  ]);
  const [name, unit] = names.find(([, each]) => length % each === 0) ?? names[3];
  return `${length / unit} ${name}${length === unit ? "" : "s"}`;
}

/** At most that many round times within the span. @param {Span} span @param {number} most */
export function ticks({ from, to }, most) {
  const least = (to - from) / most;
  const step =
    TICK_STEPS.map((each) => each * SECOND).find((each) => each >= least) ??
    Math.ceil(least / DAY) * DAY;
  const found = [];
  for (
    let wall = Math.ceil(wallOf(from) / step) * step;
    timeOf(wall) <= to && found.length <= most;
    wall += step
  ) {
    const time = timeOf(wall);
    found.push({
      time,
      text: wall % DAY ? clock(time).slice(0, step < MINUTE ? 8 : 5) : date(time),
    });
  }
  return found.filter(({ time }) => time >= from);
}

/**
 * The length in "last minute", "2 hours ago", "1h30m" or "-5m"; otherwise 0.
 * @param {string} text
 */
export function parseLength(text) {
  let rest = text
    .trim()
    .toLowerCase()
    .replace(/^(-|(the )?(last|past) )| ago$/g, "");
  let length = 0;
  while (rest) {
    const [whole, number, name] = rest.match(/^(?:(\d+(?:\.\d+)?) ?|an? )?([a-z]+) ?/) ?? [];
    const unit = [...UNITS].find(([names]) => name && new RegExp(`^(${names})$`).test(name));
    if (!whole || !unit) return 0;
    length += Number(number ?? 1) * unit[1];
    rest = rest.slice(whole.length);
  }
  return length;
}

/**
 * @typedef {object} TimeContext
 * @property {Mark[]} marks
 * @property {number} now What "now" and "5 minutes ago" count from.
 * @property {Span} near A time of day is the one in this span, or the nearest to it.
 * @property {number} [after] Unless it is 0, a time of day is the first one after this.
 */

/** @param {number} sinceMidnight @param {TimeContext} context */
function timeOfDay(sinceMidnight, { near, after }) {
  const midnight = Math.floor(wallOf(after || near.to) / DAY) * DAY;
  const days = [-1, 0, 1].map((day) => timeOf(midnight + day * DAY + sinceMidnight));
  const distance = (/** @type {number} */ time) => Math.max(near.from - time, time - near.to, 0);
  const next = after ? days.find((time) => time > after) : undefined;
  // An end that would slip to the next day is more likely a mistake, unless that day is shown.
  if (next && (!distance(next) || next - (after ?? 0) < DAY / 2)) return next;
  return days.reduce((best, time) => (distance(time) <= distance(best) ? time : best));
}

/** @param {string} day @param {number} now */
function midnightOf(day, now) {
  const today = Math.floor(wallOf(now) / DAY) * DAY;
  if (day === "today" || day === "yesterday") return today - (day === "today" ? 0 : DAY);
  const parsed = new Date(`${day}T00:00Z`);
  return parsed.getUTCDate() === Number(day.slice(-2)) ? parsed.getTime() * 1000 : NaN;
}

/**
 * Returns what a time names: a minute for "03:12", a day for a date. It throws a sentence for
 * people.
 * @param {string} typed
 * @param {TimeContext} context
 * @returns {Span}
 */
export function parseTime(typed, context) {
  const text = typed.trim().toLowerCase();
  const mark = context.marks.findLast(({ name }) => name === typed.trim());
  if (mark || text === "now" || parseLength(text)) {
    const from = mark?.time ?? context.now - parseLength(text);
    return { from, to: from + SECOND };
  }
  const form =
    /^(\d{4}-\d\d-\d\d|today|yesterday)?[ t]*(?:(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?)? ?(z|utc|[+-]\d\d:?\d\d)?$/;
  const [, day, hours, minutes = "0", secs, zone] = text.match(form) ?? [];
  const sinceMidnight =
    Number(hours ?? 0) * HOUR + Number(minutes) * MINUTE + Math.round(Number(secs ?? 0) * SECOND);
  const offset =
    zone && /\d/.test(zone)
      ? Number(zone.slice(0, 3)) * HOUR + Number(zone[0] + zone.slice(-2)) * MINUTE
      : 0;
  const wall = midnightOf(day ?? "today", context.now) + sinceMidnight;
  const from = zone ? wall - offset : day ? timeOf(wall) : timeOfDay(sinceMidnight, context);
  if (
    !(day || hours) ||
    !(from > 0) ||
    sinceMidnight >= DAY ||
    Number(minutes) > 59 ||
    Number(secs) >= 60
  ) {
    const example = context.marks.at(-1)?.name;
    const marks = example ? `, or a mark such as “${example}”` : "";
    throw new Error(
      `“${typed.trim()}” is not a time. Try ${clock(context.near.from)}, “last minute”${marks}.`,
    );
  }
  return { from, to: from + (secs ? SECOND : hours ? MINUTE : DAY) };
}
