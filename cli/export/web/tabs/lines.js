// A short table of the lines that have most of some metrics.
import { codeTable } from "../data/table.js";
import { grid, metricColumn, withCodeInSight } from "../parts/grid.js";
import { sourceLink } from "../parts/page.js";
import { html } from "../dom.js";
import { heaviestLines } from "./findings.js";
import { badges, courseColumn } from "./source.js";

const MOST_LINES = 12;

/**
 * Undefined if no line has any. Columns that would be empty are left out.
 * @param {import("../data/slice.js").Slice} slice
 * @param {string} id
 * @param {string[]} ranks The first has a sparkline.
 * @param {string[]} others
 */
export function linesTable(slice, id, ranks, others) {
  const [table, { data }] = [codeTable(slice, "source_line"), slice];
  const rows = [...new Set(ranks.flatMap((name) => heaviestLines(slice, name, MOST_LINES)))].slice(
    0,
    2 * MOST_LINES,
  );
  if (!rows.length) return undefined;
  const names = [...new Set([...ranks, ...others])].filter(
    (name) => slice.has(name) && rows.some((group) => table.values(name)[group]),
  );
  const [first, ...rest] = names.map((name) => metricColumn(table, name));
  const code = (/** @type {number} */ group) => {
    const place = table.place(group);
    return [
      html("code", {}, data.statement(place) ?? (place.file && `in ${place.name}`)),
      badges(slice, place),
    ];
  };
  const columns = [
    {
      title: "Line",
      kind: "text name",
      cell: (/** @type {number} */ group) =>
        sourceLink(data, table.place(group)) || table.place(group).name,
    },
    first,
    ...withCodeInSight([courseColumn(table, names[0], rows), ...rest], {
      title: "Code",
      kind: "text wide",
      cell: code,
    }),
  ];
  return grid({ id, label: id, columns, rows });
}
