// The controls that choose which time the charts show.
import { go, timeToAddress } from "../address.js";
import { button, html } from "../dom.js";
import {
  DAY,
  HOUR,
  MINUTE,
  moment,
  nearestSecond,
  parseLength,
  parseTime,
  SECOND,
  stretch,
} from "../time.js";

/** @typedef {import("./page.js").Page} Page */

/** @type {View} */
export const ALL_TIME = {
  from: undefined,
  until: undefined,
  last: undefined,
  time: undefined,
  before: undefined,
  after: undefined,
};
const PRESETS = /** @type {const} */ ([
  ["1m", "Last minute", MINUTE],
  ["10m", "10 min", 10 * MINUTE],
  ["1h", "Hour", HOUR],
  ["1d", "Day", DAY],
  ["7d", "Week", 7 * DAY],
]);
const ZOOM_OUT_FACTOR = 5;

/** All the time that there is to show. @param {Page} page @returns {Span} */
function reachOf({ isServed, data }) {
  const { start, end } = data.facts.recording;
  return isServed
    ? { from: start, to: end || Math.max(Date.now() * 1000, data.extent.to) }
    : data.extent;
}

/** @param {Page} page @returns {import("../time.js").TimeContext} */
function timeContext(page) {
  const reach = reachOf(page);
  return {
    marks: page.data.facts.recording.marks,
    now: reach.to,
    near: page.frame.to ? page.frame : reach,
  };
}

/**
 * Either end may be empty. It throws a sentence for people.
 * @param {string} from
 * @param {string} until
 * @param {import("../time.js").TimeContext} context
 */
export function parseSpan(from, until, context) {
  const start = from.trim() ? parseTime(from, context).from : 0;
  const end = until.trim() ? parseTime(until, { ...context, after: start }).from : Infinity;
  if (end <= start)
    throw new Error(`The end, ${moment(end)}, is no later than the start, ${moment(start)}.`);
  return { from: start, to: end };
}

/** @param {Span} span */
const showing = ({ from, to }) =>
  go({ ...ALL_TIME, from: timeToAddress(from), until: timeToAddress(to), follow: undefined });

/**
 * Keeps what the charts show from moving on, once a part of it is chosen.
 * @param {Page} page
 * @returns {View}
 */
export function standingStill({ view, frame, isServed, data }) {
  if (!isServed || !data.facts.recording.live || view.until) return {};
  return {
    from: view.from ?? (view.last && timeToAddress(frame.from)),
    until: timeToAddress(frame.to),
    last: undefined,
    follow: undefined,
  };
}

/** @param {Page} page */
function zoomOut(page) {
  const [reach, { from, to }] = [reachOf(page), page.frame.to ? page.frame : page.shown.span];
  const margin = ((ZOOM_OUT_FACTOR - 1) / 2) * Math.max(to - from, SECOND);
  showing({
    from: from - margin > reach.from ? nearestSecond(from - margin) : 0,
    to: to + margin < reach.to ? nearestSecond(to + margin) : Infinity,
  });
}

/**
 * A form with two times.
 * @param {string} id @param {string[]} labels @param {Span} span @param {Page} page
 * @param {(span: Span, typed: string[]) => void} choose
 */
export function spanForm(id, labels, span, page, choose) {
  const ends = [span.from, span.to];
  const problem = html("p", { id: `${id}-problem`, class: "problem", role: "alert" });
  const texts = ends.map((time) =>
    time > 0 && time < Infinity ? moment(nearestSecond(time)) : "",
  );
  const inputs = ["from", "until"].map((end, at) =>
    html("input", {
      id: `${id}-${end}`,
      value: texts[at],
      size: 18,
      list: "times",
      autocomplete: "off",
      spellcheck: "false",
      placeholder: at ? "the end" : "the start",
    }),
  );
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const typed = inputs.map(({ value }) => value);
    // "Last minute" reaches to the end, whatever the other box held before.
    if (/^\s*(the )?(last|past) /i.test(typed[0]) && typed[1] === texts[1]) typed[1] = "";
    try {
      // A start beyond the old end is meant to replace it, too.
      const context = timeContext(page);
      if (typed[0].trim() && typed[1] === texts[1] && parseTime(typed[0], context).from >= span.to)
        typed[1] = "";
      const parsed = parseSpan(typed[0], typed[1], context);
      const reach = reachOf(page);
      if (parsed.from >= reach.to || parsed.to <= reach.from)
        throw new Error(`Nothing was recorded then. There is ${stretch(reach)}.`);
      problem.textContent = "";
      choose(parsed, typed);
    } catch (error) {
      problem.textContent = error instanceof Error ? error.message : "";
    }
  };
  const fields = inputs.map((input, at) => html("label", {}, labels[at], " ", input));
  return html(
    "form",
    { id, class: "bar", submit },
    fields,
    html("button", { id: `${id}-show` }, "Show"),
    problem,
  );
}

/** @param {Page} page */
export function timeBar(page) {
  const { view, data, slice, isServed } = page;
  const [reach, isLive] = [reachOf(page), isServed && data.facts.recording.live];
  const latest = (/** @type {string} */ last) =>
    go({ ...ALL_TIME, last, follow: isLive ? "1" : undefined });
  const isAll = !view.from && !view.until && !view.last;
  const choose = (/** @type {Span} */ span, /** @type {string[]} */ typed) => {
    const length =
      !typed[1].trim() &&
      !data.facts.recording.marks.some(({ name }) => name === typed[0]) &&
      parseLength(typed[0]);
    if (length) latest(`${length / SECOND}s`);
    else showing(span);
  };
  const presets = PRESETS.filter(
    ([last, , length]) =>
      length < reach.to - reach.from || last === view.last || (isLive && last === "1m"),
  );
  const follow = () =>
    go(view.follow ? standingStill(page) : { time: undefined, until: undefined, follow: "1" });
  return [
    spanForm(
      "shown",
      ["From", "to"],
      slice.spans.length
        ? slice.with({ window: undefined, process: undefined }).extent
        : slice.span,
      page,
      choose,
    ),
    html(
      "datalist",
      { id: "times" },
      ["last minute", ...new Set(data.facts.recording.marks.map(({ name }) => name))].map((value) =>
        html("option", { value }),
      ),
    ),
    html(
      "div",
      { class: "bar" },
      presets.map(([last, name]) =>
        button(`last-${last}`, name, () => latest(last), { "aria-pressed": view.last === last }),
      ),
      button("all-time", "All", () => go(ALL_TIME), { "aria-pressed": isAll }),
      button("zoom-in", "Zoom in", () => showing(slice.span), {
        disabled: !view.time,
        title: "Drag over a chart first",
      }),
      button("zoom-out", "Zoom out", () => zoomOut(page), { disabled: isAll }),
      isLive && button("follow", "Follow live", follow, { "aria-pressed": Boolean(view.follow) }),
    ),
  ];
}
