// Two times side by side: a table of what changed beyond noise, and a red and blue flame graph.
import { go, spanFromAddress, spanToAddress } from "../address.js";
import { lostSamples, loweredRate } from "../data/caveats.js";
import { Contrast } from "../data/contrast.js";
import { button, dim, html } from "../dom.js";
import { flameGraph } from "../flame/graph.js";
import { treeOfChanges } from "../flame/stacks.js";
import { amount, capital, change, count, counted, percent } from "../format.js";
import { sidesOfMark } from "../parts/charts.js";
import { grid } from "../parts/grid.js";
import { chooser, frameActions, section, sourceLink } from "../parts/page.js";
import { spanForm, standingStill } from "../parts/timebar.js";
import { moment, nearestSecond, SECOND, sentence, stretch } from "../time.js";
import { metricTabs } from "./overview.js";

/** @typedef {import("../parts/page.js").Page} Page */
/** @typedef {ReturnType<Contrast["compare"]>["rows"][number]} Row */

const SIDES = ["before", "after"];
const GROUPINGS = /** @type {const} */ (["function", "line", "file"]);

/** @param {Page} page */
const marksShown = ({ data, frame }) =>
  data.facts.recording.marks.filter(({ time }) => time > frame.from && time < frame.to);

/**
 * Unless the address says: the selection against what came before it, the sides of the last mark,
 * or two halves.
 * @param {Page} page
 * @returns {Span[]}
 */
export function sidesOf(page) {
  const { view, frame, slice } = page;
  const [mark, middle] = [marksShown(page).at(-1), nearestSecond((frame.from + frame.to) / 2)];
  const usual = view.time
    ? slice.extent.from > frame.from
      ? [{ from: frame.from, to: slice.span.from }, slice.span]
      : [slice.span, { from: slice.span.to, to: frame.to }]
    : mark
      ? sidesOfMark(page, mark)
      : [
          { from: frame.from, to: middle },
          { from: middle, to: frame.to },
        ];
  return SIDES.map((side, at) => spanFromAddress(view[side]) ?? usual[at]);
}

/** @param {Page} page @param {import("../data/slice.js").Slice[]} sides */
function controls(page, sides) {
  const marks = marksShown(page);
  const choose = (/** @type {Span[]} */ spans) => {
    const [before, after] = spans.map(spanToAddress);
    go({ ...standingStill(page), before, after });
  };
  const form = (/** @type {string} */ side, /** @type {number} */ at) =>
    html(
      "div",
      { class: `bar side ${side}` },
      button(`drag-${side}`, capital(side), () => go({ side: at ? side : undefined }), {
        "aria-pressed": (page.view.side ?? "before") === side,
        title: "Dragging over the charts chooses this side",
      }),
      spanForm(
        side,
        ["from", "to"],
        sides[at].spans.length ? sides[at].extent : sides[at].span,
        page,
        (span) => choose(sides.map((each, other) => (other === at ? span : each.span))),
      ),
    );
  const current = marks.findIndex(({ time }) => Math.abs(time - sides[1].span.from) < 1000);
  const choices = [
    ["-1", "a mark…"],
    ...marks.map(({ name, time }, at) => [String(at), `${name}, ${moment(time)}`]),
  ];
  return [
    SIDES.map(form),
    marks.length > 0 &&
      chooser(
        "The sides of",
        "mark",
        choices,
        String(current),
        (at) => marks[Number(at)] && choose(sidesOfMark(page, marks[Number(at)])),
      ),
  ];
}

/** For time per second, 100% is one core or thread. @param {Metric} metric @param {number} value */
function rate(metric, value) {
  if (!metric.flows) return amount(metric.unit, value);
  return metric.unit === "time" ? percent(value) : `${amount(metric.unit, value)}/s`;
}

/** @param {Contrast} contrast @param {string} id @param {string} by @param {Row[]} rows */
function table({ metric, sides }, id, by, rows) {
  const figure = (
    /** @type {string} */ title,
    /** @type {"before" | "after" | "noise"} */ name,
  ) => ({
    name,
    title,
    cell: (/** @type {Row} */ row) =>
      html("data", { value: row[name] }, name === "noise" && "±", rate(metric, row[name])),
  });
  const verdict = (/** @type {Row} */ row) =>
    row.significant
      ? html(
          "b",
          { class: row.after > row.before ? "grew" : "shrank" },
          change(row.before, row.after),
        )
      : dim("within noise");
  const location = (/** @type {Row} */ { side, place }) => sourceLink(sides[side].data, place);
  return grid({
    id,
    label: id,
    rows,
    columns: [
      {
        name: "name",
        title: capital(by),
        kind: "text name",
        cell: (row) => (by !== "function" && location(row)) || row.place.name,
      },
      { name: "change", title: "Change", cell: verdict },
      figure("Before", "before"),
      figure("After", "after"),
      figure("Noise", "noise"),
      {
        title: by === "function" ? "Defined at" : "In",
        kind: "text wide",
        cell: (row) => (by === "function" ? location(row) : row.place.name || row.place.file),
      },
    ],
  });
}

/**
 * A server gives each side data of its own. In a file, profctl's warnings are about all of its time.
 * @param {import("../data/slice.js").Slice[]} sides
 */
function warnings(sides) {
  const about = (/** @type {string} */ what, /** @type {(string | false)[]} */ notes) =>
    notes.filter(Boolean).map((note) => `${what}: ${note}.`);
  const isPart = sides.map(({ slots, data }) => slots.length < data.slots.length);
  const ofSides = sides.flatMap((side, at) =>
    about(capital(SIDES[at]), [
      ...(isPart[at] ? [lostSamples(side)] : side.data.facts.warnings.map(sentence)),
      loweredRate(side),
    ]),
  );
  const ofAll = sides
    .filter((_, at) => isPart[at])
    .flatMap(({ data }) =>
      about(`About all of ${stretch(data.extent)}`, data.facts.warnings.map(sentence)),
    );
  const items = [...new Set([...ofSides, ...ofAll])].map((note) => html("li", {}, note));
  return items.length > 0 && html("ul", { id: "notes" }, items);
}

/** @param {Page} page @param {import("../data/slice.js").Slice[]} sides */
function results(page, sides) {
  const { metric, view } = page;
  const problem = SIDES.map((side, at) =>
    !sides[at].slots.length
      ? `Nothing was recorded in the time ${side}.`
      : !sides[at].has(metric.name) &&
        `${capital(metric.title)} was not measured in the time ${side}.`,
  ).find(Boolean);
  if (problem) return html("section", {}, html("p", { id: "verdict" }, problem));
  const [contrast, by] = [
    new Contrast(sides, metric),
    GROUPINGS.find((each) => each === view.by) ?? "function",
  ];
  const [{ total, rows, causes }, tree] = [contrast.compare(by), treeOfChanges(contrast)];
  const what = `${capital(metric.title)}${metric.flows ? " per second" : ""}${sides[0].counter("host_time") ? " and host" : ""}`;
  const overlap =
    sides[0].extent.to > sides[1].extent.from + 2 * SECOND &&
    sides[1].extent.to > sides[0].extent.from + 2 * SECOND;
  const verdict = html(
    "p",
    { id: "verdict" },
    `${what} went from ${rate(metric, total.before)} to ${rate(metric, total.after)}: `,
    html(
      "b",
      { class: total.significant && (total.after > total.before ? "grew" : "shrank") },
      total.significant ? change(total.before, total.after) : "within noise",
    ),
    `. ${count(rows.filter((row) => row.significant).length)} of ${counted(rows.length, by)} changed beyond noise.`,
    overlap && " The two times overlap, which hides changes.",
  );
  const legend = html(
    "span",
    { class: "legend" },
    html("span", { class: "grew" }, "Grew"),
    html("span", { class: "shrank" }, "Shrank"),
    html("span", { class: "kind3" }, "Pale colours may be noise"),
  );
  const graph = flameGraph({
    tree,
    unit: metric.unit,
    byLine: false,
    per: metric.flows ? "second" : "",
    controls: legend,
    actions: frameActions(page),
  });
  const grouping = chooser(
    "by",
    "by",
    GROUPINGS.map((name) => [name, name]),
    by,
    (next) => go({ by: next }),
  );
  return [
    section(
      "change-section",
      "Changes",
      grouping,
      verdict,
      warnings(sides),
      table(contrast, "changes", by, rows),
    ),
    causes.length > 0 &&
      section(
        "cause-section",
        "Where the total moved",
        "with callees",
        table(contrast, "causes", by, causes),
      ),
    section("flame", "Flame graph", "widths are the mean of both sides", graph),
  ];
}

/** @param {Page} page */
export function compareTab(page) {
  return (
    page.sides && [
      section("sides", "Compare", "", metricTabs(page), controls(page, page.sides)),
      results(page, page.sides),
    ]
  );
}
