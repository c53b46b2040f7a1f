// CPU, memory, heap and GPU over time.
import { go, spanToAddress } from "../address.js";
import { binned, summing } from "../data/course.js";
import { button, html, svg } from "../dom.js";
import { amount, bytes, percent } from "../format.js";
import { moment, ticks } from "../time.js";
import { headingOf, KINDS } from "./page.js";
import { shareAt, surface } from "./selection.js";
import { standingStill } from "./timebar.js";

/** @typedef {import("./page.js").Page} Page */
/**
 * @typedef {{id: string, title: string, top: string, legend?: Child, shapes: Element[], read:
 *   (time: number) => string}} Track
 */

const BINS = 480;
const TICK_PX = 130;
const LETTER_PX = 7;
const MOST_EXITS = 20;

/**
 * An area that steps from bin to bin.
 * @param {string} kind
 * @param {Float64Array} bins
 * @param {number} top
 */
function steps(kind, bins, top) {
  const levels = Array.from(bins, (value, x) =>
    x && value === bins[x - 1] ? "" : `H${x}V${(1 - (value || 0) / top).toFixed(4)}`,
  );
  return svg("path", { class: kind, d: `M0 1${levels.join("")}H${BINS}V1z` });
}

/**
 * An amount per second, with a part for each of `names`.
 * @param {Page} page
 * @param {string} id
 * @param {string} title
 * @param {string[]} names
 * @returns {Track}
 */
function load({ shown, frame }, id, title, names) {
  let sum = new Float64Array(BINS);
  const layers = names.map(
    (name) =>
      (sum = binned(shown, frame, BINS, true, summing(shown, name)).map(
        (rate, bin) => rate + sum[bin],
      )),
  );
  const most = Math.max(0, ...sum.filter(Boolean));
  const { unit } = shown.data.metric(names[0]);
  const step = unit !== "time" ? most || 1 : most > 0.1 ? 0.1 : 0.02;
  const top = Math.max(1, Math.ceil(most / step - 0.05)) * step;
  const format = (/** @type {number} */ rate) =>
    unit === "time" ? percent(rate) : `${amount(unit, rate)}/s`;
  const read = (/** @type {number} */ time) => {
    const rate = sum[Math.min(Math.floor(shareAt(frame, time) * BINS), BINS - 1)];
    return Number.isNaN(rate) ? "not recorded" : format(rate);
  };
  return {
    id,
    title,
    top: format(top).replace(".0%", "%"),
    shapes: layers.map((bins, at) => steps(names[at], bins, top)).reverse(),
    read,
  };
}

/**
 * A line for the size, over an area that reaches the highest since the point before.
 * @param {Page} page
 * @param {string} id
 * @param {string} title
 * @param {{points: import("../data/sizes.js").Point[], most: number}} sizes
 * @returns {Track}
 */
function size({ frame }, id, title, { points: all, most }) {
  // The last point of a process that exited is 0, which is no measure of it.
  const points = all.slice(
    0,
    Math.max(
      all.findLastIndex((point) => point.size || point.most),
      0,
    ) + 1,
  );
  const at = (/** @type {number} */ time, /** @type {number} */ value) =>
    `${shareAt(frame, time) * BINS},${1 - value / (most || 1)}`;
  const line = [
    at(Math.max(frame.from, 2 * points[0].time - (points[1]?.time ?? Infinity)), points[0].size),
    ...points.filter((point) => point.size).map((point) => at(point.time, point.size)),
  ];
  const roof = points.map((point) => at(point.time, Math.max(point.size, point.most)));
  const floor = [at(points[points.length - 1].time, 0), `${line[0].split(",")[0]},1`];
  const shapes = [
    svg("polygon", { points: [line[0], ...roof, ...floor].join(" ") }),
    svg("polyline", { points: line.join(" ") }),
  ];
  return {
    id,
    title,
    top: bytes(most),
    shapes,
    read: (time) => bytes((points.findLast((point) => point.time <= time) ?? points[0]).size),
  };
}

/**
 * The blocks of the picked rows alone, which the size of a process's heap cannot tell.
 * @param {Page} page
 */
function pickedHeap({ shown }) {
  const live = summing(shown, "live_bytes");
  const points = shown.slots.map((slot) => ({ time: slot.extent.to, size: live(slot), most: 0 }));
  return { points, most: points.reduce((most, point) => Math.max(most, point.size), 0) };
}

/** @param {Page} page */
function tracksOf(page) {
  const { shown, metric } = page;
  const kinds = Object.entries(KINDS).filter(([name]) => name === "python_s" || shown.shows(name));
  const legend = html(
    "span",
    { class: "legend" },
    kinds.map(([name, title]) => html("span", { class: name }, title)),
  );
  const heap = shown.heaps.count && (shown.isNarrowed ? pickedHeap(page) : shown.sizes("heap"));
  const { memory } = shown;
  return /** @type {Track[]} */ (
    [
      {
        ...load(
          page,
          "cpu-chart",
          "CPU",
          kinds.map(([name]) => name),
        ),
        legend,
      },
      memory &&
        size(
          page,
          "memory-chart",
          `${memory.measure.toUpperCase()}${shown.isNarrowed ? ", unfiltered" : ""}`,
          memory,
        ),
      heap && size(page, "heap-chart", "Heap, estimated", heap),
      shown.has("gpu_s") && load(page, "gpu-chart", "GPU", ["gpu_s"]),
      metric.flows &&
        !["cpu_s", "gpu_s"].includes(metric.name) &&
        load(page, "weight-chart", headingOf(metric), [metric.name]),
    ].filter(Boolean)
  );
}

/**
 * Each side reaches as far as the charts do, or to the next mark of that name.
 * @param {Page} page
 * @param {Mark} mark
 */
export function sidesOfMark({ data, shown }, { name, time }) {
  const others = data.facts.recording.marks
    .filter((mark) => mark.name === name)
    .map((mark) => mark.time);
  const { from, to } = shown.with({ window: undefined, process: undefined }).extent;
  return [
    { from: Math.max(from, ...others.filter((other) => other < time)), to: time },
    { from: time, to: Math.min(to, ...others.filter((other) => other > time)) },
  ];
}

/** A name that would run into an earlier one is left to its line's tooltip. @param {Page} page */
function marksOf(page) {
  const { frame, data } = page;
  const within = (/** @type {Mark} */ { time }) => time > frame.from && time < frame.to;
  const compare = (/** @type {Mark} */ mark) => () => {
    const [before, after] = sidesOfMark(page, mark).map(spanToAddress);
    go({ ...standingStill(page), tab: "compare", before, after, zoom: undefined });
  };
  const others = [
    { name: "heap sampled anew", time: data.facts.anew },
    ...data.facts.exits.list
      .slice(0, MOST_EXITS)
      .map(({ pid, time }) => ({ name: `${pid} ended`, time })),
  ];
  const taken = /** @type {number[][]} */ ([]);
  return [...data.facts.recording.marks, ...others].filter(within).map((mark, at) => {
    const [share, length] = [
      shareAt(frame, mark.time),
      (LETTER_PX * (mark.name.length + 2)) / (0.8 * innerWidth),
    ];
    const start = share > 0.5 ? share - length : share;
    const isFree =
      !taken.some(([from, to]) => start < to && from < start + length) &&
      taken.push([start, start + length]);
    const label = others.includes(mark)
      ? html("span", {}, mark.name)
      : button(`mark-${at}`, mark.name, compare(mark), {
          class: "plain",
          title: "Compare its sides",
        });
    return html(
      "div",
      {
        class: `mark${share > 0.5 ? " leftwards" : ""}`,
        style: `left:${100 * share}%`,
        title: mark.name,
      },
      Boolean(isFree) && label,
    );
  });
}

/** @param {Page} page */
export function charts(page) {
  const { frame, shown, view, sides } = page;
  if (!(frame.to > frame.from)) return undefined;
  const tracks = tracksOf(page);
  const hint = sides
    ? `Drag to choose the time ${view.side === "after" ? "after" : "before"}.`
    : "Drag to select a time.";
  const readout = html("p", { id: "readout", class: "dim", "data-hint": hint }, hint);
  const describe = (/** @type {number} */ time) =>
    [moment(time), ...tracks.map(({ title, read }) => `${title.split(",")[0]} ${read(time)}`)].join(
      " · ",
    );
  const edges = [
    frame.from,
    ...shown.with({ window: undefined }).spans.flatMap(({ from, to }) => [from, to]),
    frame.to,
  ].map((time) => shareAt(frame, time) * BINS);
  const gaps = edges
    .map((x, at) => (at % 2 || edges[at + 1] - x < 0.2 ? "" : `M${x} 0H${edges[at + 1]}V1H${x}z`))
    .join("");
  const plot = (/** @type {Track} */ { id, title, top, shapes }) =>
    html(
      "div",
      { id, class: "track" },
      html("p", {}, html("b", {}, title), " ", html("span", { class: "dim" }, `to ${top}`)),
      svg(
        "svg",
        {
          viewBox: `0 0 ${BINS} 1`,
          preserveAspectRatio: "none",
          role: "img",
          "aria-label": `${title} over time, up to ${top}`,
        },
        shapes,
        gaps && svg("path", { class: "unrecorded", d: gaps }),
      ),
    );
  const axis = ticks(frame, Math.max(innerWidth / TICK_PX, 3)).map(({ time, text }) =>
    html(
      "span",
      {
        style: `left:${100 * shareAt(frame, time)}%;translate:${shareAt(frame, time) < 0.05 ? 0 : shareAt(frame, time) > 0.95 ? -100 : -50}%`,
      },
      text,
    ),
  );
  return [
    html(
      "div",
      { class: "tracks" },
      tracks.map(plot),
      html(
        "div",
        { class: "overlay" },
        surface(page, describe, readout),
        marksOf(page),
        html("div", { id: "axis" }, axis),
      ),
    ),
    html("div", { class: "bar" }, readout, tracks[0].legend),
  ];
}
