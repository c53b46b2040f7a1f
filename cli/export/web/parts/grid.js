// A table of any length. Only the rows near the visible ones are in the page.
import { button, html, keepScroll } from "../dom.js";
import { headingOf, number } from "./page.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [name] With it, the table can be sorted by this column.
 * @property {string} [help]
 * @property {string} [kind] A class for its cells. They are numbers unless it has "text".
 */

/**
 * @template Row
 * @typedef {object} GridOptions
 * @property {string} id
 * @property {string} label
 * @property {Column<Row>[]} columns The first stays in sight when the table is scrolled sideways.
 * @property {Row[]} rows
 * @property {{name: string, isAscending: boolean, choose: (name: string) => void}} [sort]
 * @property {(row: Row) => import("../dom.js").Attributes} [attributes] Of each row.
 * @property {number} [rowHeight] In pixels.
 * @property {string} [scrollKey] The table opens where the last one with this key was.
 * @property {number} [scrollTo] Or else at this row.
 */

const ROW_PX = 26;
const SPARE_ROWS = 4;
const ALWAYS_DRAWN = 60;
const COLUMN_PX = 85;
const ROOM_FOR_THE_REST_PX = 1000;

/**
 * As many numbers come before the code as leave it in sight.
 * @template Row @param {Column<Row>[]} numbers @param {Column<Row>} code
 */
export function withCodeInSight(numbers, code) {
  const fitting = Math.max(Math.floor((innerWidth - ROOM_FOR_THE_REST_PX) / COLUMN_PX), 0);
  return [...numbers.slice(0, fitting), code, ...numbers.slice(fitting)];
}

/**
 * @param {import("../data/table.js").Table} table
 * @param {string} name
 * @returns {Column<number>}
 */
export function metricColumn(table, name) {
  const metric = table.slice.data.metric(name);
  return {
    name,
    title: headingOf(metric),
    help: metric.help,
    cell: (group) => number(metric, table.values(name)[group]),
  };
}

/** @template Row @param {GridOptions<Row>} options */
function headOf({ id, columns, sort }) {
  return html(
    "thead",
    {},
    html(
      "tr",
      { "aria-rowindex": 1 },
      columns.map(({ name, title, help, kind }) => {
        const order =
          name && name === sort?.name ? (sort.isAscending ? "ascending" : "descending") : undefined;
        const label =
          sort && name
            ? button(`${id}-by-${name}`, title, () => sort.choose(name), { class: "plain" })
            : title;
        return html(
          "th",
          { scope: "col", class: kind, title: help, "data-column": name, "aria-sort": order },
          label,
        );
      }),
    ),
  );
}

/** @template Row @param {GridOptions<Row>} options */
export function grid(options) {
  const { id, label, columns, rows, attributes, rowHeight = ROW_PX } = options;
  const gap = () =>
    html("tr", { class: "gap", "aria-hidden": true }, html("td", { colspan: columns.length }));
  const [above, below] = [gap(), gap()];
  const table = html(
    "table",
    { id, "aria-label": label, "aria-rowcount": rows.length + 1, style: `--row:${rowHeight}px` },
    headOf(options),
    html("tbody", {}, above, below),
  );
  const scroller = html(
    "div",
    { class: "scroll grid", id: `${id}-scroll`, tabindex: 0, role: "group", "aria-label": label },
    table,
  );
  /**
   * Rows that stay in sight keep their elements, and so their focus.
   * @type {Map<number, HTMLElement>}
   */
  const drawn = new Map();

  const rowAt = (/** @type {number} */ at) =>
    html(
      "tr",
      { "aria-rowindex": at + 2, ...attributes?.(rows[at]) },
      columns.map(({ cell, kind }) => html("td", { class: kind }, cell(rows[at]))),
    );
  const update = (/** @type {number} */ top) => {
    const isShort = rows.length <= ALWAYS_DRAWN;
    const first = isShort ? 0 : Math.max(Math.floor(top / rowHeight) - SPARE_ROWS, 0);
    const end = isShort
      ? rows.length
      : Math.min(Math.ceil((top + 0.8 * innerHeight) / rowHeight) + SPARE_ROWS, rows.length);
    for (const [at, element] of drawn) {
      if (at >= first && at < end) continue;
      if (element.contains(document.activeElement)) scroller.focus({ preventScroll: true });
      element.remove();
      drawn.delete(at);
    }
    for (let at = first; at < end; at++) {
      if (drawn.has(at)) continue;
      drawn.set(at, rowAt(at));
      (drawn.get(at - 1) ?? above).after(drawn.get(at) ?? "");
    }
    above.style.height = `${first * rowHeight}px`;
    below.style.height = `${(rows.length - end) * rowHeight}px`;
  };
  const start = Math.max((options.scrollTo ?? 0) - 5, 0) * rowHeight;
  update(start);
  scroller.addEventListener("scroll", () => update(scroller.scrollTop));
  keepScroll(
    scroller,
    () => `${id} ${options.scrollKey}`,
    () => start && scroller.scrollTo(0, start),
  );
  return scroller;
}
