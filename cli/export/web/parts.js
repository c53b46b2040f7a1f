
// What every part of the report is made of. Text from a profile only ever becomes a text node.
const data = JSON.parse(document.getElementById("data").textContent);
const KINDS = { python_s: "Python", native_s: "Native", system_s: "System" };
if (data.totals.unsplit_s) KINDS.unsplit_s = "Unsplit";
const byId = (id) => document.getElementById(id);
const measured = (column) => column in data.totals;
const baseName = (path) => path.match(/([^/]*\/__init__\.py|[^/]*)$/)[0];
// A native frame's numbers are also those of the Python line that called it.
const pythonLines = () => data.lines.filter((row) => !row.library && row.function !== "[frames cut]");
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const sortedBy = (rows, column) => [...rows].sort((a, b) => (b[column] ?? 0) - (a[column] ?? 0));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat()) element.append(child ?? "");
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function percent(ratio) {
  return ratio > 0 && ratio < 0.0005 ? "<0.1%" : `${(100 * (ratio || 0)).toFixed(1)}%`;
}

function seconds(value) {
  if (value >= 7200) return `${(value / 3600).toFixed(1)} h`;
  if (value >= 600) return `${(value / 60).toFixed(1)} min`;
  return value >= 0.9995 ? `${value.toFixed(2)} s` : `${Number((1000 * value).toPrecision(3))} ms`;
}

function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(Math.abs(value), 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(value / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

// Empty for zero, so that the numbers that matter stand out.
function amount(row, column) {
  const value = row?.[column];
  if (!value) return "";
  if (column.endsWith("_share")) return percent(value);
  if (column.endsWith("_bytes_per_s")) return `${value > 0 ? "+" : ""}${bytes(value)}/s`;
  return column.endsWith("_bytes") ? bytes(value) : seconds(value);
}

function moment(timeNs, withDate) {
  const style = { timeStyle: "medium", dateStyle: withDate ? "medium" : undefined, hourCycle: "h23" };
  return new Date(timeNs / 1e6).toLocaleString(undefined, style);
}

function stackedBar(row, most) {
  const part = (kind) =>
    html("i", {
      class: kind,
      style: `width: ${(100 * row[kind]) / most}%`,
      title: `${KINDS[kind]} ${seconds(row[kind])}`,
    });
  return html("div", { class: "stack" }, Object.keys(KINDS).filter((kind) => row?.[kind]).map(part));
}

const TOKENS = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')/,
    /\b(?<keyword>and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield|None|True|False)\b/,
  ].map((part) => part.source).join("|"),
  "g",
);

function highlighted(line) {
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(line.slice(end, match.index), html("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}
