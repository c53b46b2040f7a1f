
// The sections of the report, from top to bottom.
const { totals, memory, heap, recording } = data;
const blockers = data.loop_blockers ?? [];
const files = new Map(Object.entries(data.files));
const shareOf = (row, column, whole = column) => (row?.[column] ?? 0) / (totals[whole] || Infinity);
const MOST_MEMORY = memory?.[`max_${MEMORY_KEY}`];
const FINDING_SHARE = 0.1;
const HOT_SHARE = 0.05;
const FIRST_FUNCTIONS = 50;

function linkTo(row) {
  if (!files.has(row.file)) return row.library ? `${row.function} in ${baseName(row.library)}` : row.function;
  const click = (event) => {
    event.preventDefault();
    showSource(row.file, row.line);
  };
  const text = `${baseName(row.file)}:${row.line}`;
  return html("a", { href: "#source-section", title: row.file, click }, text);
}

function placeOf(row) {
  const text = files.get(row.file)?.source[row.line]?.trim().slice(0, 80);
  return [linkTo(row), " ", text && html("code", {}, text)];
}

function badges(row) {
  const blocks = row && blockers.some(({ file, line }) => file === row.file && line === row.line);
  return [row?.leak_probability && "leak", blocks && "blocks the loop"]
    .filter(Boolean)
    .map((text) => html("span", { class: "badge" }, text));
}

function showHeader() {
  const when = data.start_ns && `${moment(data.start_ns, true)} to ${moment(data.end_ns, SPAN_NS > 43200e9)}`;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const { fleet } = recording;
  byId("name").textContent = data.name;
  byId("about").textContent = [
    fleet && (fleet.hosts === 1 ? "1 host" : `${fleet.hosts} hosts, added up`),
    fleet?.partial && `partial: ${fleet.missing_shards} of ${fleet.shards} shards did not answer`,
    recording.python && `CPython ${recording.python}`,
    recording.pid && `pid ${recording.only_pid ?? recording.pid}`,
    ...["namespace", "pod", "container", "image"].map((key) => recording.labels?.[key] && `${key} ${recording.labels[key]}`),
    when && `${when} (${zone})`,
    data.filters && `filtered by ${data.filters}`,
    data.mine && "libraries are charged to your code",
  ].filter(Boolean).join(" · ");
  const setTheme = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    byId("theme").textContent = dark ? "Light" : "Dark";
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => setTheme(system.matches);
  byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
  setTheme(system.matches);
  for (const legend of document.querySelectorAll(".legend")) {
    legend.append(...Object.entries(KINDS).map(([kind, name]) => html("span", { class: kind }, name)));
  }
}

function showFigures() {
  const add = (name, value, detail) => {
    const small = (text) => html("span", { class: "dim" }, text);
    byId("figures").append(html("div", {}, small(name), html("b", {}, value), small(detail)));
  };
  const lost = Object.values(data.samples.lost).reduce((a, b) => a + b, 0);
  const growth = MEMORY_GROWTH;
  const inPython = percent(shareOf(totals, "python_s", "cpu_s"));
  add("Recorded", seconds(data.duration_s), `${data.samples.taken} samples, ${lost} lost`);
  add("CPU time", seconds(totals.cpu_s ?? 0), `${percent(totals.cpu_s / data.duration_s)} of one core`);
  if (totals.cpu_s) {
    const rest = Object.entries(KINDS).slice(1)
      .map(([kind, name]) => `${percent(shareOf(totals, kind, "cpu_s"))} ${name.toLowerCase()}`);
    add("In Python", inPython, rest.join(", "));
  }
  if (memory) {
    const trend = growth === undefined ? "resident" : `trend ${growth < 0 ? "" : "+"}${bytes(growth)}/s`;
    add(`Peak memory${HAS_PSS ? " (PSS)" : ""}${data.narrowed ? ", unfiltered" : ""}`, bytes(MOST_MEMORY), trend);
  }
  if (totals.gil_wait_s || totals.gc_s) {
    add("Waiting for the GIL", seconds(totals.gil_wait_s ?? 0), `${seconds(totals.gc_s ?? 0)} collecting garbage`);
  }
  if (heap && data.narrowed) {
    add("Live heap, estimated", bytes(totals.live_bytes ?? 0), `at the end, of ${bytes(totals.alloc_bytes ?? 0)} allocated`);
  } else if (heap) {
    const most = Math.max(heap.max_heap_bytes ?? 0, heap.peak.bytes);
    add("Peak heap, estimated", bytes(most), `${bytes(heap.live_bytes)} live at the end`);
  }
  if (measured("gpu_s") || measured("max_gpu_bytes")) {
    const held = totals.max_gpu_bytes ? `${bytes(totals.max_gpu_bytes)} at most` : "estimated";
    add(data.gpu_device_wide ? "Whole GPU" : "GPU time", measured("gpu_s") ? seconds(totals.gpu_s) : "-", held);
  }
  if ("cost" in recording) add("Profiler's cost", percent(recording.cost), `at export, ${recording.rate_hz} Hz asked`);
}

function showFindings() {
  const add = (...parts) => byId("findings").append(html("li", {}, ...parts));
  const heaviest = (column) =>
    sortedBy(pythonLines(), column).filter((row) => shareOf(row, column) >= FINDING_SHARE);
  const strong = (row, column, what) => html("b", {}, `${percent(shareOf(row, column))} of ${what}`);

  for (const row of sortedBy(data.lines.filter((each) => each.leak_probability), "leak_bytes_per_s").slice(0, 3)) {
    const odds = ` (probability ${Math.floor(100 * row.leak_probability)}%) at `;
    add(html("b", {}, `About ${bytes(row.leak_bytes_per_s)} a second leaks`), odds, placeOf(row));
  }
  for (const row of blockers.slice(0, 3)) {
    const what = `The event loop is blocked ${percent(row.loop_block_share)} of the time`;
    add(html("b", {}, what), `, up to ${seconds(row.longest_block_s)} at once, by `, placeOf(row));
  }
  for (const row of heaviest("cpu_s").slice(0, 3)) {
    const kind = Object.keys(KINDS).find((each) => row[each] > row.cpu_s / 2);
    const where = { python_s: "Python", native_s: "native code", system_s: "the kernel" }[kind];
    add(strong(row, "cpu_s", "CPU time"), where && `, mostly in ${where},`, " is at ", placeOf(row));
  }
  if (totals.cpu_s && !heaviest("cpu_s").length) {
    const [row] = sortedBy(pythonLines().length ? pythonLines() : data.lines, "cpu_s");
    add("No line dominates. The busiest has ", strong(row, "cpu_s", "CPU time"), ": ", placeOf(row));
  }
  // A process's growth and its peak may come from anything that the filters left out.
  const growth = data.narrowed ? 0 : MEMORY_GROWTH;
  const peak = !data.narrowed && heap?.peak;
  if (growth * data.duration_s > FINDING_SHARE * MOST_MEMORY) {
    add(html("b", {}, `Memory grew by ${bytes(growth)} a second`), `, and peaked at ${bytes(MOST_MEMORY)}.`);
  }
  if (peak?.bytes && recording.fleet) {
    add(html("b", {}, `The heaps' peaks add up to ${bytes(peak.bytes)}`), ", each at its own moment.");
  } else if (peak?.bytes) {
    const detail = ` at ${moment(peak.time_ns)}, ${percent(peak.python_bytes / peak.bytes)} of it Python's`;
    add(html("b", {}, `The heap of process ${peak.pid} peaked at ${bytes(peak.bytes)}`), detail,
      ...(peak.function ? [", set by ", placeOf(peak)] : ["."]));
  }
  for (const row of heaviest("live_bytes").slice(0, 1)) {
    add(strong(row, "live_bytes", "the live heap"), ` (${bytes(row.live_bytes)}) is from `, placeOf(row));
  }
  for (const row of heaviest("gpu_s").slice(0, 1)) add(strong(row, "gpu_s", "GPU time"), " is at ", placeOf(row));
  for (const row of totals.gil_wait_s > FINDING_SHARE * data.duration_s ? heaviest("gil_s").slice(0, 1) : []) {
    add(`Threads waited ${seconds(totals.gil_wait_s)} for the GIL. `, strong(row, "gil_s", "holding it"), " is at ", placeOf(row));
  }
  for (const row of heap ? [] : heaviest("touched_bytes").slice(0, 1)) {
    const size = ` (${bytes(row.touched_bytes)}) is at `;
    add(strong(row, "touched_bytes", "newly touched memory"), size, placeOf(row));
  }
  for (const row of totals.wait_s > totals.cpu_s ? heaviest("wait_s").slice(0, 1) : []) {
    add("Threads waited more than they ran. ", strong(row, "wait_s", "waiting"), " is at ", placeOf(row));
  }
  for (const event of data.events.filter((each) => "signal" in each).slice(-3)) {
    add(`Process ${event.pid} was killed by signal ${event.signal} at ${moment(event.time_ns)}.`);
  }
  const said = / blocks the event loop: | leaks about |^this is only what /;
  for (const note of data.notes.filter((each) => !said.test(each))) byId("findings").append(html("li", { class: "note" }, note));
}

function showFlames() {
  const tabs = [...document.querySelectorAll("template")].map((template) => {
    const tab = { column: template.dataset.column, graph: template.content.firstElementChild };
    tab.status = html("p", { class: "dim" });
    tab.panel = html("div", {}, html("div", { class: "scroll" }, tab.graph), tab.status);
    tab.button = html("button", { click: () => choose(tab) }, template.dataset.title);
    byId("flames").append(tab.panel);
    byId("flame-tabs").append(tab.button);
    return tab;
  });
  function choose(chosen) {
    for (const tab of tabs) {
      tab.panel.hidden = tab !== chosen;
      tab.button.setAttribute("aria-pressed", tab === chosen);
    }
    chosen.flame ??= attachFlame(chosen.graph, (text) => (chosen.status.textContent = text));
    byId("flame-search").oninput = () => chosen.flame.search(byId("flame-search").value);
    byId("flame-search").oninput();
  }
  choose(tabs.find((tab) => tab.column === data.column));
}

function sourceColumns(rows) {
  const most = largest(rows.map((row) => row.cpu_s ?? 0));
  const usual = ["cpu_s", "wait_s", ...(heap ? [] : ["touched_bytes"])];
  const has = (column) => (usual.includes(column) ? measured(column) : rows.some((row) => row[column]));
  const share = (column) => (row) => (row?.[column] ? percent(shareOf(row, column, "cpu_s")) : "");
  return [
    ["cpu_s", "CPU", share("cpu_s")],
    ["cpu_s", "", (row) => stackedBar(row, most)],
    ["cpu_s", "over time", (row) => sparkline(row, "cpu_s")],
    ["cpu_s", "With callees", share("cpu_total_s")],
    ["wait_s", "Waiting", (row) => amount(row, "wait_s")],
    ["await_s", "Suspended", (row) => amount(row, "await_s")],
    ["gpu_s", "GPU", (row) => amount(row, "gpu_s")],
    ["gpu_bytes", "GPU memory", (row) => amount(row, "gpu_bytes")],
    ["alloc_bytes", "Allocated", (row) => amount(row, "alloc_bytes")],
    ["live_bytes", "Live", (row) => amount(row, "live_bytes")],
    ["live_bytes", "over time", (row) => sparkline(row, "live_bytes")],
    ["touched_bytes", "Touched", (row) => amount(row, "touched_bytes")],
    ["touched_bytes", "over time", (row) => sparkline(row, "touched_bytes")],
  ].filter(([column]) => has(column) && !(heap && column === "touched_bytes"));
}

function showSource(path, chosenLine) {
  const { source, problem } = files.get(path);
  const rows = new Map(data.lines.filter((row) => row.file === path).map((row) => [row.line, row]));
  const numbers = [...new Set([...Object.keys(source).map(Number), ...rows.keys()])].sort((a, b) => a - b);
  const columns = sourceColumns([...rows.values()]);
  const line = (number, index) => {
    const row = rows.get(number);
    const element = html(
      "tr",
      { "data-line": number },
      columns.map(([, , cell]) => html("td", {}, cell(row))),
      html("td", { class: "dim" }, number),
      html("td", { class: "code" }, number in source ? highlighted(source[number]) : `in ${row.function}`, badges(row)),
    );
    element.classList.toggle("after-gap", index > 0 && numbers[index - 1] < number - 1);
    element.classList.toggle("hot", shareOf(row, data.column) >= HOT_SHARE);
    element.classList.toggle("chosen", number === chosenLine);
    return element;
  };
  const headings = [...columns.map(([, name]) => name), "Line", ""].map((name) => html("th", {}, name));
  byId("files").value = path;
  byId("problem").textContent = problem;
  byId("source").replaceChildren(html("thead", {}, html("tr", {}, headings)), html("tbody", {}, numbers.map(line)));
  const hot = byId("source").querySelector(".hot");
  const view = byId("source").parentNode;
  view.scrollTop = hot ? hot.offsetTop - 5 * hot.offsetHeight : 0;
  byId("source").querySelector(".chosen")?.scrollIntoView({ block: "center" });
}

function showFiles() {
  const shares = new Map([...files.keys()].map((path) => [path, 0]));
  for (const row of data.lines.filter((each) => each.file)) {
    shares.set(row.file, shares.get(row.file) + shareOf(row, data.column));
  }
  const paths = [...files.keys()].sort((a, b) => shares.get(b) - shares.get(a));
  const own = paths.filter((path) => !files.get(path).library && !path.startsWith("<"));
  const option = (path) => html("option", { value: path }, `${percent(shares.get(path))} · ${path}`);
  byId("files").append(
    html("optgroup", { label: "Your code" }, own.map(option)),
    html("optgroup", { label: "Libraries" }, paths.filter((path) => !own.includes(path)).map(option)),
  );
  byId("files").onchange = () => showSource(byId("files").value);
  byId("source-section").hidden = !paths.length;
  if (paths.length) showSource(own[0] ?? paths[0]);
}

function showFunctions() {
  const names = { function: "Function", file: "Defined at" };
  const amounts = {
    cpu_s: "CPU", cpu_total_s: "With callees", ...KINDS,
    wait_s: "Waiting", wall_s: "Wall", touched_bytes: "Touched",
  };
  const more = {
    gil_s: "GIL", gc_s: "GC", await_s: "Suspended", alloc_bytes: "Allocated", live_bytes: "Live",
    at_peak_bytes: "At the peak", gpu_s: "GPU", gpu_bytes: "GPU memory", max_gpu_bytes: "at most",
  };
  const shown = [...Object.keys(amounts).filter(measured), ...Object.keys(more).filter((each) => totals[each])];
  Object.assign(amounts, more);
  const most = largest(data.rows.map((row) => row.cpu_s ?? 0));
  let [sort, reversed, limit] = [data.column, false, FIRST_FUNCTIONS];

  function heading(column) {
    const click = () => {
      [sort, reversed] = [column, sort === column && !reversed];
      draw();
    };
    const order = column in names === reversed ? "descending" : "ascending";
    const attributes = { class: column in names ? "text" : "", "aria-sort": column === sort ? order : undefined };
    return html("th", attributes, html("button", { click }, names[column] ?? amounts[column]));
  }
  const line = (row) =>
    html(
      "tr",
      {},
      html("td", { class: "text", title: row.function }, row.function),
      html("td", { class: "text" }, row.file ? linkTo(row) : baseName(row.library ?? "")),
      html("td", {}, stackedBar(row, most)),
      shown.map((column) => html("td", {}, amount(row, column))),
    );
  function draw() {
    const wanted = byId("function-search").value.trim().toLowerCase();
    let rows = data.rows.filter((row) => `${row.function} ${row.file}`.toLowerCase().includes(wanted));
    rows = sort in names ? rows.sort((a, b) => a[sort].localeCompare(b[sort])) : sortedBy(rows, sort);
    if (reversed) rows.reverse();
    byId("functions").replaceChildren(
      html("thead", {}, html("tr", {}, Object.keys(names).map(heading), html("th"), shown.map(heading))),
      html("tbody", {}, rows.slice(0, limit).map(line)),
    );
    byId("more").hidden = rows.length <= limit;
    byId("more").textContent = `Show all ${rows.length}`;
  }
  byId("function-search").oninput = draw;
  byId("more").onclick = () => {
    limit = Infinity;
    draw();
  };
  draw();
}

showHeader();
showFigures();
showFindings();
showFlames();
showTables();
showFiles();
showFunctions();
drawCharts();
addEventListener("resize", drawCharts);
