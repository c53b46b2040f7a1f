// The first view: the figures, what stands out, and the flame graph.
import { go } from "../address.js";
import { total } from "../data/table.js";
import { button, dim, html } from "../dom.js";
import { flameGraph } from "../flame/graph.js";
import { treeOf } from "../flame/stacks.js";
import { bytes, capital, count, counted, percent, seconds } from "../format.js";
import { footnotes, frameActions } from "../parts/page.js";
import { usualMetrics } from "../parts/pickers.js";
import { findings } from "./findings.js";

/** @typedef {import("../parts/page.js").Page} Page */

/**
 * @param {string} id
 * @param {string} name
 * @param {number} value
 * @param {(value: number) => string} format
 * @param {string} detail
 */
const figure = (id, name, value, format, detail) =>
  html(
    "div",
    { id: `figure-${id}` },
    dim(name),
    html("data", { value }, format(value)),
    dim(detail),
  );

/** @param {Page} page */
function figures({ slice }) {
  const sum = (/** @type {string} */ name) => total(slice, name);
  const [cpu, { memory, heaps }, cost] = [sum("cpu_s"), slice, slice.counter("cost_ns") / 1e9];
  const trend =
    memory &&
    (Number.isNaN(memory.growth)
      ? "resident"
      : `trend ${memory.growth < 0 ? "" : "+"}${bytes(memory.growth)}/s`);
  const mostHeap = Math.max(slice.sizes("heap")?.most ?? 0, heaps.highest?.peak ?? 0);
  const isWhole =
    !slice.isNarrowed && slice.picks.process === undefined && slice.picks.host === undefined;
  // Lost samples belong to no row, and so to no pick.
  const [taken, lost] = [slice.counter("taken"), count(slice.counter("lost"))];
  const samples = isWhole
    ? `${counted(taken, "sample")}, ${lost} lost`
    : `${count(sum("samples"))} of ${counted(taken, "sample")}, ${lost} lost in all`;
  return html(
    "div",
    { id: "figures" },
    figure("recorded", "Recorded", slice.seconds, seconds, samples),
    figure("cpu_s", "CPU time", cpu, seconds, `${percent(cpu / slice.seconds)} of one core`),
    cpu > 0 &&
      figure(
        "python",
        "In Python",
        sum("python_s") / cpu,
        percent,
        `${percent(sum("native_s") / cpu)} native, ${percent(sum("system_s") / cpu)} system`,
      ),
    memory &&
      figure(
        "memory",
        `Peak ${memory.measure.toUpperCase()}${slice.isNarrowed ? ", unfiltered" : ""}`,
        memory.most,
        bytes,
        trend ?? "",
      ),
    sum("gil_wait_s") > 0 &&
      figure("gil_wait_s", "GIL wait", sum("gil_wait_s"), seconds, `${seconds(sum("gc_s"))} in GC`),
    heaps.count > 0 &&
      (slice.isNarrowed
        ? figure(
            "live_bytes",
            "Live heap, estimated",
            sum("live_bytes"),
            bytes,
            `at the end; ${bytes(sum("alloc_bytes"))} allocated`,
          )
        : figure(
            "heap",
            "Peak heap, estimated",
            mostHeap,
            bytes,
            `${bytes(heaps.live)} at the end`,
          )),
    slice.has("gpu_s") &&
      figure(
        "gpu_s",
        slice.counter("whole_gpu") ? "Whole GPU" : "GPU time",
        sum("gpu_s"),
        seconds,
        sum("max_gpu_bytes") ? `${bytes(sum("max_gpu_bytes"))} at most` : "estimated",
      ),
    cost > 0 &&
      isWhole &&
      figure("cost", "Profiler's cost", cost / Math.max(slice.seconds, cpu), percent, "on average"),
  );
}

/**
 * A button for a member of the address that is on or off.
 * @param {View} view
 * @param {string} name
 * @param {string} title
 * @param {string} help
 */
const toggle = (view, name, title, help) =>
  button(
    `flame-${name}`,
    title,
    () => go({ [name]: view[name] ? undefined : "1", zoom: undefined }),
    { "aria-pressed": Boolean(view[name]), title: help },
  );

/** @param {Page} page */
export function metricTabs(page) {
  return html(
    "div",
    { id: "flame-tabs", class: "bar", role: "group", "aria-label": "Weigh by" },
    usualMetrics(page).map(({ name, title, help }) =>
      button(`weigh-${name}`, capital(title), () => go({ column: name }), {
        "aria-pressed": name === page.metric.name,
        title: capital(help),
      }),
    ),
  );
}

/** @param {Page} page */
function flame(page) {
  const { slice, metric, view, data } = page;
  const [byLine, inverted] = [Boolean(view.lines), Boolean(view.inverted)];
  const tree = slice.once(`tree ${metric.name} ${byLine} ${inverted}`, () =>
    treeOf(data, slice.stacks(metric.name), byLine, inverted),
  );
  const controls = [
    toggle(view, "lines", "By line", "Gives each line of a function a frame of its own"),
    toggle(
      view,
      "inverted",
      "Inverted",
      "Starts from where the time was spent, with callers below",
    ),
    html(
      "span",
      { class: "legend" },
      ["Your code", "Libraries", "Native"].map((name, kind) =>
        html("span", { class: `kind${kind}` }, name),
      ),
    ),
  ];
  const graph =
    tree.width[0] > 0 &&
    flameGraph({ tree, unit: metric.unit, byLine, controls, actions: frameActions(page) });
  const why = slice.has(metric.name)
    ? `This slice has no ${metric.title}.`
    : `${capital(metric.title)} was not measured in this time.`;
  return html(
    "section",
    { id: "flame" },
    html("div", { class: "bar" }, html("h2", {}, "Flame graph"), metricTabs(page)),
    graph || html("p", {}, why),
  );
}

/** @param {Page} page */
export const overviewTab = (page) => [
  figures(page),
  findings(page),
  flame(page),
  footnotes(page.data.facts.notes),
];
