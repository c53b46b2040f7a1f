// One file's source, with the numbers of each line.
import { go } from "../address.js";
import { coursesOf } from "../data/course.js";
import { blockers, codeTable, total } from "../data/table.js";
import { html } from "../dom.js";
import { OWN, percent } from "../format.js";
import { grid, metricColumn, withCodeInSight } from "../parts/grid.js";
import { number, sparkline } from "../parts/page.js";
import { sentence } from "../time.js";
import { leaksOf } from "./findings.js";
import { shareColumn } from "./rows.js";

/** @typedef {import("../parts/page.js").Page} Page */
/** @typedef {import("../data/slice.js").Slice} Slice */
/** @typedef {import("../parts/grid.js").Column<number>} Column */

const HOT_SHARE = 0.05;
const MOST_SPARKLINES = 100;
const SPARK_BARS = 24;
const LINE_PX = 20;
const COLUMNS = [
  "cpu_s",
  "wait_s",
  "await_s",
  "gpu_s",
  "gpu_bytes",
  "alloc_bytes",
  "live_bytes",
  "touched_bytes",
];
const TOKENS = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')/,
    /\b(?<keyword>and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield|None|True|False)\b/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

/** @param {string} line */
function highlighted(line) {
  const parts = [];
  let end = 0;
  for (const { groups = {}, index, 0: text } of line.matchAll(TOKENS)) {
    parts.push(
      line.slice(end, index),
      html("span", { class: Object.keys(groups).find((name) => groups[name]) }, text),
    );
    end = index + text.length;
  }
  return [...parts, line.slice(end)];
}

/**
 * "leak" or "blocks the loop", for a line that does.
 * @param {Slice} slice
 * @param {{file: string, line: number}} place
 */
export function badges(slice, { file, line }) {
  const isHere = (/** @type {{file: string, line: number}} */ other) =>
    other.file === file && other.line === line;
  const leaks =
    !slice.data.facts.leaks.finished && slice.once("leaks", () => leaksOf(slice)).some(isHere);
  const names = [
    leaks && "leak",
    blockers(slice).some(({ place }) => isHere(place)) && "blocks the loop",
  ];
  return names.map((name) => name && html("span", { class: "badge" }, name));
}

/**
 * How a metric went over the slice's time, for the heaviest of some groups.
 * @param {import("../data/table.js").Table} table
 * @param {string} name
 * @param {number[]} groups
 * @returns {Column}
 */
export function courseColumn(table, name, groups) {
  const values = table.values(name);
  const heaviest = groups
    .filter((group) => values[group])
    .sort((a, b) => values[b] - values[a])
    .slice(0, MOST_SPARKLINES);
  const courses = coursesOf(
    table,
    name,
    heaviest,
    Math.min(SPARK_BARS, Math.ceil(table.slice.seconds - 0.5) + table.slice.spans.length - 1),
  );
  return { title: "Over time", cell: (group) => sparkline(courses.get(group), name) };
}

/** The files, those of the user first, and each kind by weight. @param {Page} page */
function filesOf({ slice, metric, data }) {
  const table = codeTable(slice, "source_line");
  const values = table.values(metric.name);
  /**
   * @type {Map<string, {path: string, isOwn: boolean, weight: number, lines: Map<number, number>}>}
   */
  const files = new Map();
  for (const group of table.groups) {
    const { file: path, line, kind } = table.place(group);
    if (!data.files.has(path)) continue;
    const file = files.get(path) ?? {
      path,
      isOwn: kind === OWN && !path.startsWith("<"),
      weight: 0,
      lines: new Map(),
    };
    file.weight += values[group];
    file.lines.set(line, group);
    files.set(path, file);
  }
  return [...files.values()].sort(
    (a, b) => Number(b.isOwn) - Number(a.isOwn) || b.weight - a.weight,
  );
}

/**
 * @param {Page} page
 * @param {Map<number, number>} groupAt From a line's number to its row.
 * @returns {Column[]}
 */
function amountColumns({ slice, metric }, groupAt) {
  const [table, groups] = [codeTable(slice, "source_line"), [...groupAt.values()]];
  const isWorthIt = (/** @type {string} */ name) =>
    slice.has(name) &&
    !(name === "touched_bytes" && slice.heaps.count) &&
    groups.some((group) => table.values(name)[group]);
  const columns = [
    shareColumn(table, metric),
    metricColumn(table, metric.name),
    {
      name: "total",
      title: "With callees",
      cell: (/** @type {number} */ group) => number(metric, table.withCallees(metric.name)[group]),
    },
    courseColumn(table, metric.name, groups),
    ...COLUMNS.filter((name) => name !== metric.name && isWorthIt(name)).map((name) =>
      metricColumn(table, name),
    ),
  ];
  return columns.map((column) => ({
    ...column,
    cell: (line) => groupAt.has(line) && column.cell(groupAt.get(line) ?? 0),
  }));
}

/** @param {Page} page */
export function sourceTab(page) {
  const { slice, view, data, metric } = page;
  const [files, table, all] = [
    slice.once(`files ${metric.name}`, () => filesOf(page)),
    codeTable(slice, "source_line"),
    total(slice, metric.name),
  ];
  const path = view.file !== undefined && data.files.has(view.file) ? view.file : files[0]?.path;
  if (path === undefined)
    return html("section", {}, html("p", {}, "No line of a source file ran in this slice."));
  const [text, groupAt] = [
    data.source(path),
    files.find((file) => file.path === path)?.lines ?? new Map(),
  ];
  const lines = [...new Set([...text.keys(), ...groupAt.keys()])].sort((a, b) => a - b);
  const weightAt = (/** @type {number} */ line) =>
    table.values(metric.name)[groupAt.get(line)] ?? 0;
  const chosen = path === view.file ? Number(view.line) : NaN;
  const opensAt = lines.includes(chosen)
    ? chosen
    : lines.reduce((a, b) => (weightAt(b) > weightAt(a) ? b : a), lines[0]);
  const code = (/** @type {number} */ line) => [
    text.has(line)
      ? highlighted(text.get(line) ?? "")
      : `in ${table.place(groupAt.get(line)).name}`,
    badges(slice, { file: path, line }),
  ];
  const attributes = (/** @type {number} */ line) => {
    const isAfterGap = line > lines[0] && !text.has(line - 1) && !groupAt.has(line - 1);
    return {
      "data-line": line,
      class: [
        isAfterGap && "after-gap",
        weightAt(line) > HOT_SHARE * all && "hot",
        line === chosen && "chosen",
      ]
        .filter(Boolean)
        .join(" "),
    };
  };
  const option = (/** @type {string} */ value, /** @type {number} */ weight) =>
    html("option", { value, selected: value === path }, `${percent(weight / all)} · ${value}`);
  const group = (/** @type {string} */ label, /** @type {boolean} */ isOwn) =>
    files.some((file) => file.isOwn === isOwn) &&
    html(
      "optgroup",
      { label },
      files.filter((file) => file.isOwn === isOwn).map((file) => option(file.path, file.weight)),
    );
  const [share, ...amounts] = amountColumns(page, groupAt);
  /** @type {Column[]} */
  const columns = [
    { title: "Line", kind: "number", cell: (line) => line },
    share,
    ...withCodeInSight(amounts, { title: "Code", kind: "text code", cell: code }),
  ];
  return html(
    "section",
    {},
    html(
      "div",
      { class: "bar" },
      html("h2", {}, "Source"),
      html(
        "select",
        {
          id: "files",
          "aria-label": "File",
          change: (event) => go({ file: event.target.value, line: undefined }),
        },
        !groupAt.size && option(path, 0),
        group("Your code", true),
        group("Libraries", false),
      ),
    ),
    html(
      "p",
      { id: "source-problem", class: "problem" },
      sentence(data.files.get(path)?.problem ?? []),
    ),
    grid({
      id: "source",
      label: "Source",
      columns,
      rows: lines,
      attributes,
      rowHeight: LINE_PX,
      scrollKey: `${path} ${chosen}`,
      scrollTo: lines.indexOf(opensAt),
    }),
  );
}
