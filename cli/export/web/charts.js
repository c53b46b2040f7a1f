
// The timelines and the sparklines.
const SPAN_NS = data.end_ns - data.start_ns;
const SLOT_NS = SPAN_NS / data.timeline.python_s.length;
const SPARK_BARS = 24;
// Where processes are summed, the page leads with PSS, in which a shared page counts once.
const HAS_PSS = data.memory?.summed && "pss_bytes" in data.memory;
const MEMORY_KEY = HAS_PSS ? "pss_bytes" : "rss_bytes";
const MEMORY_GROWTH = data.memory?.[HAS_PSS ? "pss_growth_bytes_per_s" : "growth_bytes_per_s"];
const ANEW = data.heap?.anew_ns ? [{ time_ns: data.heap.anew_ns, name: "heap sampled anew" }] : [];

// The seconds of each slot that were recorded. Rates are over these, so a gap is not a dip.
const RECORDED_S = data.timeline.python_s.map((_, slot) => {
  const [from, to] = [slot * SLOT_NS, (slot + 1) * SLOT_NS];
  const overlap = (gap) =>
    Math.min(to, gap.end_ns - data.start_ns) - Math.max(from, gap.start_ns - data.start_ns);
  return data.gaps.reduce((ns, gap) => ns - Math.max(0, overlap(gap)), SLOT_NS) / 1e9;
});
const rate = (value, recorded) => (recorded > 1e-3 ? value / recorded : 0);

function sparkline(row, column) {
  const slots = row?.timeline?.[column];
  if (!slots?.some(Boolean) || slots.length < 2) return "";
  const count = Math.min(slots.length, SPARK_BARS);
  const edge = (bar) => Math.floor((bar * slots.length) / count);
  const sum = (values, bar) => values.slice(edge(bar), edge(bar + 1)).reduce((a, b) => a + b);
  const rates = Array.from({ length: count }, (_, bar) => rate(sum(slots, bar), sum(RECORDED_S, bar)));
  const top = largest(rates) || 1;
  return svg(
    "svg",
    { class: `spark ${column}`, viewBox: `0 0 ${count} 1`, preserveAspectRatio: "none" },
    rates.map((value, x) => svg("rect", { x, y: 1 - value / top, width: 0.8, height: value / top })),
  );
}

// Draws axes, gaps and marks around what `plot(x, y)` returns. `describe` reads out one moment.
function drawChart(section, { top, label, plot, describe }) {
  const [width, left, upper, lower] = [section.clientWidth - 32, 68, 14, 112];
  const x = (timeNs) => left + ((width - left) * Math.max(0, timeNs - data.start_ns)) / SPAN_NS;
  const y = (value) => lower - ((lower - upper) * value) / top;
  const readout = section.querySelector("output");
  const level = (value) => [
    svg("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, label(value)),
  ];
  const tick = (anchor, half) => {
    const timeNs = data.start_ns + (half * SPAN_NS) / 2;
    const text = moment(timeNs, SPAN_NS > 86400e9);
    return svg("text", { x: x(timeNs), y: lower + 15, "text-anchor": anchor }, text);
  };
  const gap = ({ start_ns: from, end_ns: to }) => {
    const box = { x: x(from), width: x(to) - x(from), y: upper, height: lower - upper };
    return svg("rect", { class: "gap", ...box }, svg("title", {}, "Not recorded"));
  };
  // A name that would run into an earlier one is left to the line's tooltip.
  const labelled = [];
  const mark = ({ time_ns: at, name }) => {
    const ends = { x1: x(at), x2: x(at), y1: upper - 2, y2: lower };
    const line = svg("line", { class: "mark", ...ends }, svg("title", {}, name));
    const [leftwards, length] = [x(at) > width / 2, 7 * name.length];
    const from = leftwards ? x(at) - length : x(at);
    if (labelled.some(([start, end]) => from < end && start < from + length)) return [line];
    labelled.push([from, from + length]);
    return [line, svg("text", { x: x(at), y: upper - 5, "text-anchor": leftwards ? "end" : "start" }, name)];
  };
  const mousemove = (event) => {
    const part = (event.clientX - event.currentTarget.getBoundingClientRect().x - left) / (width - left);
    const timeNs = data.start_ns + part * SPAN_NS;
    readout.value = part >= 0 && part < 1 ? `${moment(timeNs)} · ${describe(timeNs)}` : "";
  };
  section.querySelector(".chart")?.remove();
  section.append(
    svg(
      "svg",
      { class: "chart", height: lower + 18, mousemove, mouseleave: () => (readout.value = "") },
      [0, top / 2, top].flatMap(level),
      ["start", "middle", "end"].map(tick),
      plot(x, y),
      data.gaps.map(gap),
      [...data.marks, ...ANEW].filter((m) => m.time_ns >= data.start_ns && m.time_ns <= data.end_ns).flatMap(mark),
    ),
  );
}

// Bars of time per second, with a part for each of `kinds`.
function drawLoad(section, kinds) {
  const slots = RECORDED_S.map((time, slot) => kinds.map((kind) => rate(data.timeline[kind][slot], time)));
  const totals = slots.map((parts) => parts.reduce((a, b) => a + b));
  const column = (x, y, parts, slot) => {
    const left = x(data.start_ns + slot * SLOT_NS);
    const width = 0.88 * (x(data.start_ns + (slot + 1) * SLOT_NS) - left);
    let sum = 0;
    return parts.map((part, kind) =>
      svg("rect", { class: kinds[kind], x: left, width, y: y((sum += part)), height: y(0) - y(part) }),
    );
  };
  const step = largest(totals) > 0.1 ? 0.1 : 0.02;
  drawChart(section, {
    top: Math.max(1, Math.ceil(largest(totals) / step - 0.05)) * step,
    label: (value) => `${Math.round(100 * value)}%`,
    plot: (x, y) => slots.flatMap((parts, slot) => column(x, y, parts, slot)),
    describe(timeNs) {
      const slot = Math.floor((timeNs - data.start_ns) / SLOT_NS);
      return RECORDED_S[slot] > 1e-3 ? percent(totals[slot]) : "not recorded";
    },
  });
}

// A line for the size, over an area that reaches the highest since the point before.
function drawSize(section, sizes, key) {
  // The last point of a process that exited is 0, which is no measure of it.
  const points = sizes.timeline.map((point) => [point.time_ns, point[key], point[`max_${key}`]]);
  while (points.length > 1 && !points.at(-1)[1] && !points.at(-1)[2]) points.pop();
  drawChart(section, {
    top: sizes[`max_${key}`] || 1,
    label: bytes,
    plot(x, y) {
      const line = points.filter(([, size], i) => size || i < points.length - 1)
        .map(([time, size]) => `${x(time)},${y(size)}`).join(" ");
      const roof = points.map(([time, size, most]) => `${x(time)},${y(Math.max(size, most))}`).join(" ");
      const floor = `${x(points.at(-1)[0])},${y(0)} ${x(points[0][0])},${y(0)}`;
      return [svg("polygon", { points: `${roof} ${floor}` }), svg("polyline", { points: line })];
    },
    describe: (timeNs) => bytes((points.findLast(([time]) => time <= timeNs) ?? points[0])[1]),
  });
}

// The blocks of the selected rows alone, as their mean in each slot.
function selectedHeap() {
  const timeline = data.timeline.live_byte_s
    .map((byteSeconds, slot) => [data.start_ns + (slot + 1) * SLOT_NS, rate(byteSeconds, RECORDED_S[slot])])
    .filter((_, slot) => RECORDED_S[slot] > 1e-3)
    .map(([time_ns, size]) => ({ time_ns, heap_bytes: size, max_heap_bytes: size }));
  return { timeline, max_heap_bytes: largest(timeline.map((point) => point.heap_bytes)) };
}

function drawCharts() {
  const heap = data.heap && data.narrowed ? selectedHeap() : data.heap;
  byId("memory-chart").querySelector("h2").textContent =
    `Resident memory${HAS_PSS ? " (PSS)" : ""}${data.narrowed ? ", unfiltered" : ""}`;
  const charts = [
    ["cpu-chart", true, (section) => drawLoad(section, Object.keys(KINDS))],
    ["memory-chart", data.memory, (section) => drawSize(section, data.memory, MEMORY_KEY)],
    ["heap-chart", heap?.timeline?.length, (section) => drawSize(section, heap, "heap_bytes")],
    ["gpu-chart", measured("gpu_s"), (section) => drawLoad(section, ["gpu_s"])],
  ];
  // A chart's width depends on which others are there.
  for (const [id, present] of charts) byId(id).hidden = !(SPAN_NS > 0 && present);
  for (const [id, , draw] of charts) if (!byId(id).hidden) draw(byId(id));
}
