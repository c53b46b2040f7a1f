// What the parts of the page are drawn from, and the small things that several of them show.
import { link } from "../address.js";
import { html, svg } from "../dom.js";
import { amount, capital, NATIVE, where } from "../format.js";
import { sentence } from "../time.js";

/** @typedef {import("../data/slice.js").Slice} Slice */
/** @typedef {import("../data/dataset.js").Dataset} Dataset */

/**
 * @typedef {object} Page
 * @property {View} view
 * @property {boolean} isServed
 * @property {Dataset} data
 * @property {Span} frame The time that the charts show.
 * @property {Slice} shown All of that time, under the picks.
 * @property {Slice} slice The part of it that is selected, which all else follows.
 * @property {Metric} metric What flame graphs, lists and comparisons weigh by.
 * @property {Slice[]} [sides] Before and after, while they are compared.
 */

export const KINDS = {
  python_s: "Python",
  native_s: "Native",
  system_s: "System",
  unsplit_s: "Unsplit",
};

/** @type {Record<string, string>} */
const HEADINGS = {
  ...KINDS,
  cpu_s: "CPU",
  wall_s: "Wall",
  touched_bytes: "Touched",
  gil_s: "GIL held",
  gc_s: "GC",
  gil_wait_s: "For the GIL",
  sleep_wait_s: "Asleep",
  lock_wait_s: "For locks",
  socket_wait_s: "For sockets",
  disk_wait_s: "For disks",
  child_wait_s: "For children",
  cpu_wait_s: "For a CPU",
  gil_block_s: "Others waited",
  await_s: "Suspended",
  loop_block_s: "Blocking",
  loop_block_share: "Of the loop",
  longest_block_s: "Longest block",
  live_bytes: "Live",
  at_peak_bytes: "At the peak",
  max_live_bytes: "Own maximum",
  growth_bytes_per_s: "Growth",
  native_alloc_share: "Native share",
  gpu_s: "GPU",
  gpu_bytes: "GPU memory",
  max_gpu_bytes: "GPU memory at most",
};

/** What stands above a column. @param {Metric} metric */
export const headingOf = (metric) => HEADINGS[metric.name] ?? capital(metric.title);

/**
 * A number to read, with its exact value for programs. Zero is left out, so that what matters
 * stands out.
 * @param {Metric} metric
 * @param {number} value
 */
export function number(metric, value) {
  const text = amount(metric.unit, value);
  return (
    Boolean(value) &&
    html(
      "data",
      { value },
      metric.name.endsWith("_per_s") ? `${value > 0 ? "+" : ""}${text}/s` : text,
    )
  );
}

/**
 * "cart.py:12", which leads to the source if the page has any.
 * @param {Dataset} data
 * @param {Place} place
 * @param {Child} [text]
 */
export function sourceLink(data, place, text = where(place)) {
  if (!data.files.has(place.file)) return place.file ? where(place) : "";
  return link(
    { tab: "source", file: place.file, line: place.line ? String(place.line) : undefined },
    { title: place.file },
    text,
  );
}

/** A line, with its statement. @param {Dataset} data @param {Place} place @returns {Child} */
export function statement(data, place) {
  if (!data.files.has(place.file))
    return place.file && place.kind === NATIVE ? `${place.name} in ${where(place)}` : place.name;
  const text = data.statement(place);
  return [sourceLink(data, place), " ", text ? html("code", {}, text) : `in ${place.name}`];
}

/** A stack, from its leaf outwards. @param {Dataset} data @param {Place[]} places */
export function traceback(data, places) {
  return html(
    "ol",
    { class: "traceback" },
    places.map((place) =>
      html(
        "li",
        { class: place.kind ? "library" : "own" },
        data.source(place.file).has(place.line) && html("b", {}, place.name, " "),
        statement(data, place),
      ),
    ),
  );
}

/** @param {string} id @param {Child} title @param {Child} remark @param {Child[]} children */
export function section(id, title, remark, ...children) {
  return html(
    "section",
    { id },
    html(
      "div",
      { class: "bar" },
      html("h2", {}, title),
      remark && html("span", { class: "dim" }, remark),
    ),
    children,
  );
}

/** @param {Sentence[]} notes */
export const footnotes = (notes) =>
  notes.map((note) => html("p", { class: "footnote dim" }, `${capital(sentence(note))}.`));

/**
 * @param {string} label
 * @param {string} id
 * @param {string[][]} choices Each is a value and its name.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function chooser(label, id, choices, chosen, choose) {
  const options = choices.map(([value, name]) =>
    html("option", { value, selected: value === chosen }, name),
  );
  return html(
    "label",
    {},
    label,
    " ",
    html("select", { id, change: (event) => choose(event.target.value) }, options),
  );
}

/** @param {Float64Array | undefined} bins @param {string} kind */
export function sparkline(bins, kind) {
  const top = bins && Math.max(...bins.filter(Boolean));
  if (!bins || bins.length < 2 || !(top && top > 0)) return undefined;
  const bars = Array.from(bins, (value, x) =>
    value ? `M${x} 1V${1 - value / top}h.8V1z` : "",
  ).join("");
  return svg(
    "svg",
    {
      class: `spark ${kind}`,
      viewBox: `0 0 ${bins.length} 1`,
      preserveAspectRatio: "none",
      "aria-hidden": true,
    },
    svg("path", { d: bars }),
  );
}

/**
 * Parts side by side. Each is a class and a share of the whole width.
 * @param {[string, number][]} parts
 */
export const stackedBar = (parts) =>
  html(
    "span",
    { class: "stack" },
    parts.map(
      ([kind, share]) => share > 0 && html("i", { class: kind, style: `width:${100 * share}%` }),
    ),
  );

/**
 * What the flame graph offers for a frame.
 * @param {Page} page
 * @returns {(place: Place) => Child}
 */
export function frameActions({ data }) {
  return (place) =>
    data.files.has(place.file) && [
      sourceLink(data, place, "Source"),
      link({ tab: "table", by: undefined, filter: place.name }, {}, "In the table"),
      html("code", {}, data.statement(place) ?? place.file),
    ];
}
