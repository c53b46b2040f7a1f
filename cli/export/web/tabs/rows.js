// The table of every function, line, file or owner, to sort and to filter.
import { go, link, readView, remember } from "../address.js";
import { FACETS, facetNamed } from "../data/facets.js";
import { codeTable, CodeTable, isKnown, ownerTable, total } from "../data/table.js";
import { dim, fill, html, keepingFocus } from "../dom.js";
import { capital, count, percent, shortPath } from "../format.js";
import { grid, metricColumn } from "../parts/grid.js";
import { chooser, headingOf, KINDS, number, sourceLink, stackedBar } from "../parts/page.js";

/** @typedef {import("../parts/page.js").Page} Page */
/** @typedef {import("../data/table.js").OwnerTable} OwnerTable */
/** @typedef {import("../parts/grid.js").Column<number>} Column */

const CODE = /** @type {const} */ (["function", "line", "file"]);
const FIRST = ["cpu_s", ...Object.keys(KINDS), "wait_s", "wall_s"];
// These say the same as another column, in a form that a table of everything can do without.
const SPARE = [
  "core_utilization",
  "alloc_bytes_per_s",
  "growth_bytes",
  "python_alloc_bytes",
  "freed_count",
];

/**
 * Returns a function that says whether a row's name or place holds the text, in any case.
 * @param {CodeTable | OwnerTable} table
 * @param {string} text
 * @returns {(group: number) => boolean}
 */
function matcher(table, text) {
  const pattern = new RegExp(text.replace(/[^\w ]/g, "\\$&"), "i");
  if (!(table instanceof CodeTable)) return (group) => pattern.test(table.owners[group].label);
  const hasLine = text.includes(":");
  return (group) => {
    const { name, file, line } = table.place(group);
    return pattern.test(name) || pattern.test(hasLine ? `${file}:${line}` : file);
  };
}

/**
 * What a row is called.
 * @param {CodeTable | OwnerTable} table
 * @param {string} by
 * @returns {Column[]}
 */
export function nameColumns(table, by) {
  const { data } = table.slice;
  const column = (
    /** @type {string} */ title,
    /** @type {Column["cell"]} */ cell,
    name = "name",
  ) => ({ name, title, kind: "text name", cell });
  if (!(table instanceof CodeTable)) {
    return [
      column(capital(by), (group) =>
        link(
          { [by]: table.owners[group].key },
          { title: table.owners[group].label },
          table.owners[group].label,
        ),
      ),
    ];
  }
  const location = (/** @type {number} */ group) =>
    sourceLink(data, table.place(group)) || (by !== "function" && table.place(group).name);
  const inGraph = (/** @type {number} */ group) => {
    const place = table.place(group);
    return link(
      {
        tab: undefined,
        zoom: undefined,
        q: place.file ? `${place.name} (${place.file}:` : place.name,
      },
      { title: `Find ${place.name} in the flame graph` },
      place.name,
    );
  };
  if (by === "file") return [column("File", location, "place")];
  return by === "function"
    ? [column("Function", inGraph), column("Defined at", location, "place")]
    : [column("Line", location, "place"), column("Function", inGraph)];
}

/**
 * A bar of the weight, split by kind if that is CPU time, and its share.
 * @param {CodeTable | OwnerTable} table
 * @param {Metric} metric
 * @returns {Column}
 */
export function shareColumn(table, metric) {
  const [values, [best]] = [table.values(metric.name), table.top(metric.name, 1)];
  const all = total(table.slice, metric.name);
  const names = metric.name === "cpu_s" ? Object.keys(KINDS) : [metric.name];
  const cell = (/** @type {number} */ group) =>
    values[group] > 0 && [
      percent(values[group] / all),
      stackedBar(names.map((name) => [name, table.values(name)[group] / values[best]])),
    ];
  return { title: "Share", kind: "share", help: `Of all ${metric.title}`, cell };
}

/** @param {CodeTable | OwnerTable} table @param {Metric} metric @returns {Column[]} */
function amountColumns(table, metric) {
  const { slice } = table;
  const isWorthIt = (/** @type {Metric} */ each) =>
    isKnown(each) && !each.withCallees && !SPARE.includes(each.name) && slice.shows(each.name);
  const others = [
    ...FIRST.map((name) => slice.data.metric(name)),
    ...slice.data.facts.metrics,
  ].filter(isWorthIt);
  const [own, ...rest] = [...new Set([metric, ...others])].map(({ name }) =>
    metricColumn(table, name),
  );
  if (!(table instanceof CodeTable)) return [own, shareColumn(table, metric), ...rest];
  const help = `${headingOf(metric)} with callees, recursion counted once`;
  const withCallees = {
    name: "total",
    title: "With callees",
    help,
    cell: (/** @type {number} */ group) => number(metric, table.withCallees(metric.name)[group]),
  };
  return [own, shareColumn(table, metric), withCallees, ...rest];
}

/**
 * In the column's usual order: numbers fall, and names rise.
 * @param {CodeTable | OwnerTable} table
 * @param {string} name
 * @param {Metric} metric
 */
function sorted(table, name, metric) {
  const groups = [...table.groups];
  if (name === "name" || name === "place") {
    const keyOf = (/** @type {number} */ group) => {
      if (!(table instanceof CodeTable)) return table.owners[group].label;
      const place = table.place(group);
      return name === "name" ? place.name : shortPath(place.file) + String(place.line).padStart(10);
    };
    /** @type {string[]} */
    const keys = new Array(table.size);
    for (const group of groups) keys[group] = keyOf(group).toLowerCase();
    return groups.sort((a, b) => (keys[a] < keys[b] ? -1 : Number(keys[a] > keys[b])));
  }
  const totals =
    table instanceof CodeTable ? table.withCallees(metric.name) : table.values(metric.name);
  const values = name === "total" ? totals : table.values(name);
  return groups.sort((a, b) => (values[b] || 0) - (values[a] || 0) || totals[b] - totals[a]);
}

/** @param {Page} page */
export function rowsTab({ slice, view, metric, data }) {
  const code =
    CODE.find((each) => each === view.by) ?? (facetNamed(view.by ?? "") ? undefined : "function");
  const by = code ?? view.by ?? "";
  const table = code ? codeTable(slice, code) : ownerTable(slice, by);
  const columns = [...nameColumns(table, by), ...amountColumns(table, metric)];
  const [holder, status] = [
    html("div"),
    html("span", { id: "row-count", class: "dim", role: "status" }),
  ];
  const draw = () => {
    const { sort, reversed, filter = "" } = readView();
    const name = sort && columns.some((column) => column.name === sort) ? sort : metric.name;
    const all = slice.once(`sorted ${by} ${name} ${metric.name}`, () =>
      sorted(table, name, metric),
    );
    const wanted = filter.trim();
    const rows = wanted ? all.filter(matcher(table, wanted)) : all;
    const choose = (/** @type {string} */ next) => {
      remember({ sort: next, reversed: next === name && !reversed ? "1" : undefined }, true);
      keepingFocus(draw, "tab");
    };
    const isAscending = Boolean(reversed) !== (name === "name" || name === "place");
    status.textContent = wanted
      ? `${count(rows.length)} of ${count(all.length)}`
      : `${count(all.length)} in all`;
    const scrollKey = `${by} ${name} ${reversed} ${wanted}`;
    fill(
      holder,
      grid({
        id: "rows",
        label: `By ${by}`,
        columns,
        rows: reversed ? rows.toReversed() : rows,
        sort: { name, isAscending, choose },
        scrollKey,
      }),
    );
  };
  const input = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    remember({ filter: target.value || undefined });
    draw();
  };
  const owners = FACETS.filter(
    ({ name, keys }) => name === by || data.threads.some((thread) => keys(thread).some(Boolean)),
  );
  const groupings = [...CODE, ...owners.map(({ name }) => name)].map((name) => [name, name]);
  draw();
  return html(
    "section",
    {},
    html(
      "div",
      { class: "bar" },
      html("h2", {}, "Table"),
      chooser("by", "by", groupings, by, (next) => go({ by: next })),
      status,
      html("input", {
        id: "filter",
        type: "search",
        placeholder: "Filter",
        "aria-label": "Filter the rows",
        value: view.filter,
        input,
      }),
    ),
    holder,
    html(
      "p",
      { class: "footnote" },
      dim(
        "Times are estimated from samples. Touched memory is pages first used on a line, not memory that it keeps.",
      ),
    ),
  );
}
