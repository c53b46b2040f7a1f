// An address such as ?recording=web&last=5m names its time before the "#", where the page cannot
// change it.
import { timeToAddress } from "../address.js";
import { addressOnServer, ask } from "../data/source.js";
import { DAY, parseLength, parseTime } from "../time.js";
import { parseSpan } from "./timebar.js";

const NAMES = ["since", "until", "at", "last"];

/**
 * The times of an ended recording are near its end, and its marks are times too.
 * @param {URLSearchParams} query
 * @returns {Promise<import("../time.js").TimeContext>}
 */
async function contextOf(query) {
  /** @type {PageData} */
  const { recording } = await ask(
    addressOnServer("data.json", { from: 0, to: Infinity, last: 1e6 }, query),
  );
  const now = Date.now() * 1000;
  return {
    marks: recording.marks,
    now,
    near: { from: (recording.end || now) - DAY, to: recording.end || now },
  };
}

/**
 * Goes on to the same address with its time after the "#", and says whether it does.
 * @param {boolean} isServed
 */
export async function moveTimesOutOfQuery(isServed) {
  const query = new URLSearchParams(location.search);
  if (!isServed || !NAMES.some((name) => query.has(name))) return false;
  const [since, until, at, last] = NAMES.map((name) => query.get(name) ?? "");
  NAMES.forEach((name) => query.delete(name));
  if (last && !parseLength(last))
    throw new Error(`“${last}” is not a length of time. Try 5m or 1h.`);
  const context = await contextOf(query);
  const { from, to } = at ? parseTime(at, context) : parseSpan(since, until, context);
  const times = {
    from: timeToAddress(last && until ? to - parseLength(last) : from),
    until: timeToAddress(to),
    last: until ? "" : last,
  };
  const view = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(times)) if (value) view.set(name, value);
  // Without a query, the address would be that of the list.
  location.replace(`?${query.size ? query : "recording="}#${view}`);
  return true;
}
