// Why threads were off the CPU, and what asyncio's tasks waited for.
import { ownerTable } from "../data/table.js";
import { grid, metricColumn } from "../parts/grid.js";
import { section } from "../parts/page.js";
import { linesTable } from "./lines.js";
import { nameColumns } from "./rows.js";

/** @typedef {import("../data/slice.js").Slice} Slice */

/** @param {Slice} shown */
export const hasWaits = (shown) => shown.shows("wait_s") || shown.shows("await_s");

/** @param {Slice} slice */
function tasks(slice) {
  const table = ownerTable(slice, "task");
  const names = ["cpu_s", "await_s", "loop_block_share", "longest_block_s"].filter((name) =>
    slice.has(name),
  );
  const rows = table.groups.sort((a, b) => table.values("cpu_s")[b] - table.values("cpu_s")[a]);
  const columns = [
    ...nameColumns(table, "task"),
    ...names.map((name) => metricColumn(table, name)),
  ];
  return (
    rows.some((group) => table.owners[group].key) &&
    grid({ id: "tasks", label: "Tasks", columns, rows })
  );
}

/** @param {import("../parts/page.js").Page} page */
export function waitsTab({ slice, data }) {
  const reasons = data.facts.metrics
    .map(({ name }) => name)
    .filter((name) => name.endsWith("_wait_s"));
  const [waits, byTask, awaits] = [
    linesTable(slice, "waits", ["wait_s"], reasons),
    tasks(slice),
    linesTable(slice, "awaits", ["await_s"], []),
  ];
  const holders = linesTable(slice, "gil", ["gil_block_s"], ["gil_s"]);
  return [
    section(
      "wait-section",
      "Waits",
      "off the CPU, summed over threads",
      waits ?? "No thread waited in this slice.",
    ),
    holders &&
      section("gil-section", "Who held the GIL", "while other threads waited for it", holders),
    byTask && section("task-section", "Tasks", "suspended time is summed over tasks", byTask),
    awaits && section("await-section", "Where tasks were suspended", "", awaits),
  ];
}
