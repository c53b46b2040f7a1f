// Endpoints, windows, and the slowest single requests with where their time went.
import { link } from "../address.js";
import { taker } from "../data/dataset.js";
import { openingsOf } from "../data/openings.js";
import { withCallees } from "../data/passes.js";
import { ownerTable } from "../data/table.js";
import { html } from "../dom.js";
import { flameGraph } from "../flame/graph.js";
import { treeOf } from "../flame/stacks.js";
import { count, percent, seconds } from "../format.js";
import { grid, metricColumn } from "../parts/grid.js";
import { frameActions, number, section, statement } from "../parts/page.js";
import { moment, SECOND } from "../time.js";
import { nameColumns, shareColumn } from "./rows.js";

/** @typedef {import("../parts/page.js").Page} Page */
/** @typedef {import("../data/slice.js").Slice} Slice */
/** @typedef {ReturnType<typeof requestsOf>[number]} Request */

const OPENING_COLUMNS = /** @type {const} */ ([
  ["wall_each_s", "Mean length"],
  ["p50_s", "Median"],
  ["p99_s", "99th percentile"],
  ["max_s", "Longest"],
]);
const ENDPOINT_COLUMNS = [
  "cpu_s",
  "wall_s",
  "wait_s",
  "await_s",
  "gil_wait_s",
  "longest_block_s",
  "alloc_bytes",
  "live_bytes",
];

/** @param {Slice} shown */
export const hasRequests = ({ data }) =>
  data.threads.some(({ endpoint, windows }) => endpoint || windows.length);

/**
 * The slowest comes first. A request belongs to the time in which it ended.
 * @param {Slice} slice
 */
export function requestsOf(slice) {
  const { data, way } = slice;
  const all = data.once(`requests ${way}`, () => {
    const parts = taker(
      data.lists.records(`${way}.part`, ["stack", "cpu_ns", "wait_ns", "await_ns"]),
    );
    return data.lists
      .records(`${way}.request`, [
        "start",
        "end",
        "unseen_ns",
        "thread",
        "cut",
        "frame",
        "frame_ns",
        "parts",
      ])
      .map((request) => ({
        ...request,
        parts: parts(request.parts),
        key: `${request.start}-${data.threads[request.thread].tid}`,
        seconds: (request.end - request.start) / SECOND,
      }));
  });
  return all.filter(
    ({ thread, end }) => slice.threads[thread] && end >= slice.span.from && end < slice.span.to,
  );
}

/** @param {Request["parts"][number]} part */
const secondsOf = (part) => (part.cpu_ns + part.wait_ns + part.await_ns) / 1e9;

/**
 * The line of the user's under which most of a request's time went.
 * @param {Page["data"]} data
 * @param {Request} request
 * @returns {Child}
 */
export function mostlyAt(data, { frame, frame_ns: time, parts }) {
  const all = parts.reduce((sum, part) => sum + secondsOf(part), 0);
  return frame >= 0 && [`${percent(time / 1e9 / all)} at `, statement(data, data.place(frame))];
}

/** @param {Page} page @param {Request} request */
function opened(page, request) {
  const { data } = page;
  const own = new Float64Array(data.callerOf.length);
  for (const part of request.parts) own[part.stack] += secondsOf(part);
  const weights = { own, total: withCallees(own, data.callerOf) };
  const title = `${data.threads[request.thread].endpoint || "A request"} at ${moment(request.start)}`;
  const graph = flameGraph({
    tree: treeOf(data, weights, true, false),
    unit: "time",
    byLine: true,
    actions: frameActions(page),
  });
  return section("request", title, `where its ${seconds(request.seconds)} went`, graph);
}

/** @param {Page} page */
function endpoints({ slice, metric }) {
  const table = ownerTable(slice, "endpoint");
  const names = ENDPOINT_COLUMNS.filter((name) => name !== metric.name && slice.shows(name));
  const columns = [
    ...nameColumns(table, "endpoint"),
    metricColumn(table, metric.name),
    shareColumn(table, metric),
    ...names.map((name) => metricColumn(table, name)),
  ];
  const rows = table.groups.sort(
    (a, b) => table.values(metric.name)[b] - table.values(metric.name)[a],
  );
  return section(
    "endpoint-section",
    "Endpoints",
    "",
    grid({ id: "endpoints", label: "Endpoints", columns, rows }),
  );
}

/**
 * Openings are counted for all processes together, so a pick of one leaves them out.
 * @param {Page} page
 */
function windows({ slice, data }) {
  const table = ownerTable(slice, "window");
  const [cpu, openings] = [
    table.values("cpu_s"),
    table.owners.map(({ key }) => openingsOf(slice, key)),
  ];
  const column = (
    /** @type {string} */ name,
    /** @type {string} */ title,
    /** @type {(group: number) => number} */ value,
  ) => ({
    name,
    title,
    help: data.metric(name).help,
    cell: (/** @type {number} */ group) => number(data.metric(name), value(group)),
  });
  const ofOpenings =
    slice.picks.process !== undefined || slice.picks.host !== undefined
      ? []
      : [
          column("count", "Openings", (group) => openings[group].count),
          column("cpu_each_s", "CPU for each", (group) =>
            openings[group].count ? cpu[group] / openings[group].worth : 0,
          ),
          ...OPENING_COLUMNS.map(([name, title]) =>
            column(name, title, (group) => openings[group][name]),
          ),
        ];
  const rows = table.groups.sort((a, b) => cpu[b] - cpu[a]);
  const columns = [...nameColumns(table, "window"), metricColumn(table, "cpu_s"), ...ofOpenings];
  return (
    rows.length > 0 &&
    section(
      "window-section",
      "Windows",
      "",
      grid({ id: "windows", label: "Windows", columns, rows }),
    )
  );
}

/** @param {Page} page */
export function requestsTab(page) {
  const { slice, data, view } = page;
  const [rows, { shortest, leftOut }] = [requestsOf(slice), data.facts.requests];
  const chosen = rows.find(({ key }) => key === view.request) ?? rows[0];
  const part = (
    /** @type {string} */ title,
    /** @type {"cpu_ns" | "wait_ns" | "await_ns"} */ name,
  ) => {
    const sum = (/** @type {Request} */ { parts }) =>
      parts.reduce((all, each) => all + each[name], 0) / 1e9;
    return rows.some(sum)
      ? [{ title, cell: (/** @type {Request} */ row) => sum(row) > 0 && seconds(sum(row)) }]
      : [];
  };
  const took = (/** @type {Request} */ row) =>
    html(
      "data",
      {
        value: row.seconds,
        title: row.cut
          ? "It was cut short"
          : `It may have lasted up to ${seconds(row.unseen_ns / 1e9)} longer`,
      },
      row.cut ? "≥ " : "",
      seconds(row.seconds),
    );
  const open = (/** @type {Request} */ row) =>
    link(
      { request: row.key, zoom: undefined },
      { id: `request-${row.key}` },
      data.threads[row.thread].endpoint || "[no endpoint]",
    );
  const table = grid({
    id: "requests",
    label: "Slow requests",
    rows,
    attributes: (row) => ({ class: row === chosen && "chosen" }),
    columns: [
      { title: "Endpoint", kind: "text name", cell: open },
      { title: "Took", cell: took },
      { title: "Began", cell: (row) => moment(row.start) },
      ...part("CPU", "cpu_ns"),
      ...part("Waiting", "wait_ns"),
      ...part("Suspended", "await_ns"),
      { title: "Where", kind: "text wide", cell: (row) => mostlyAt(data, row) },
    ],
  });
  const remark = `the slowest of each minute, from ${seconds(shortest / SECOND)}${leftOut ? `; ${count(leftOut)} quicker ones are not in this page` : ""}`;
  const hasEndpoints = data.threads.some(({ endpoint }) => endpoint);
  return [
    hasEndpoints && endpoints(page),
    windows(page),
    hasEndpoints &&
      section(
        "slow-section",
        "Slow requests",
        remark,
        rows.length ? table : html("p", {}, "None was seen in this slice."),
      ),
    chosen && opened(page, chosen),
  ];
}
