
// The tables that only some recordings have: the heap's lines, waits and tasks.
const TABLE_ROWS = 12;
const REASONS = {
  gil_wait_s: "GIL", sleep_wait_s: "Sleep", lock_wait_s: "Lock",
  socket_wait_s: "Socket", disk_wait_s: "Disk", child_wait_s: "Child",
};

// Fills a section with the heaviest rows by each of `ranks`, or hides it if there are none.
// A column is its heading and either the name of an amount or a function that makes the cell.
function showTable(id, rows, ranks, columns) {
  const best = ranks.flatMap((rank) => sortedBy(rows.filter((row) => row[rank] > 0), rank).slice(0, TABLE_ROWS));
  const chosen = [...new Set(best)].slice(0, 2 * TABLE_ROWS);
  const shown = columns.filter(([, what]) => typeof what === "function" || chosen.some((row) => row[what]));
  const last = shown.at(-1);
  const kind = (column) => ({ class: column === last ? "text wide" : undefined });
  const cell = (row, what) => (typeof what === "function" ? what(row) : amount(row, what));
  byId(id).replaceChildren(
    html("thead", {}, html("tr", {}, shown.map((column) => html("th", kind(column), column[0])))),
    html("tbody", {}, chosen.map((row) =>
      html("tr", {}, shown.map((column) => html("td", kind(column), cell(row, column[1])))))),
  );
  byId(id).hidden = !chosen.length;
}

function showTables() {
  const line = ["Line", (row) => [...placeOf(row), ...badges(row)]];
  const lines = pythonLines();

  showTable("heap", lines, ["leak_bytes_per_s", "live_bytes", "at_peak_bytes", "alloc_bytes"], [
    ["Live", "live_bytes"],
    ["over time", (row) => sparkline(row, "live_bytes")],
    ["Growth", "growth_bytes_per_s"],
    ["At the peak", "at_peak_bytes"],
    ["Own maximum", "max_live_bytes"],
    ["Allocated", "alloc_bytes"],
    ["Native", "native_alloc_share"],
    ["Copied", "copy_bytes"],
    line,
  ]);
  showTable("waits", Object.keys(REASONS).some(measured) ? lines : [], ["wait_s"], [
    ["Waiting", "wait_s"],
    ...Object.entries(REASONS).map(([column, name]) => [name, column]),
    line,
  ]);
  const loop = [["Blocking", "loop_block_share"], ["Longest block", "longest_block_s"]];
  showTable("tasks", data.tasks, ["loop_block_s", "cpu_s", "await_s"], [
    ["CPU", "cpu_s"],
    ["Suspended", "await_s"],
    ...loop,
    ["Task", (row) => row.task],
  ]);
  showTable("awaits", lines, ["await_s"], [["Suspended", "await_s"], line]);
  for (const section of document.querySelectorAll("section.optional")) {
    section.hidden = !section.querySelector("table:not([hidden])");
    document.querySelector(`nav [href="#${section.id}"]`).hidden = section.hidden;
  }
}
