// The script of a flame graph that is an SVG file. It puts the page's graph in place of the still
// one.
import { fill, html, keepingFocus, searchOnSlash, svg } from "./dom.js";
import { flameGraph } from "./flame/graph.js";
import { Tree } from "./flame/tree.js";

/** @param {PictureData} data */
function treeOf({ strings, labels, nodes, scales, isDiff }) {
  const place = (/** @type {number} */ node) => {
    const [name, file, line, kind] = labels[nodes[node][1]];
    return { name: strings[name], file: strings[file], line, kind };
  };
  const tree = new Tree(place, nodes.length, isDiff ? 2 : 1);
  nodes.forEach(([parent, label, ...amounts], node) => {
    if (node) tree.child(parent, label);
    tree.own.forEach((own, side) => (own[node] = amounts[side] * scales[side]));
  });
  return tree.finish();
}

/** @type {PictureData} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
const [tree, root, holder] = [
  treeOf(data),
  document.documentElement,
  html("div", { class: "holder" }),
];
const lines = (/** @type {string} */ kind) =>
  [...root.querySelectorAll(`.still > .${kind}`)].map((line) => line.textContent);
const heading = [html("h1", {}, lines("heading")), html("p", { id: "slice" }, lines("slice"))];
const notes = lines("note").map((note) => html("p", { class: "dim" }, note));
const draw = () =>
  keepingFocus(
    () => fill(holder, flameGraph({ tree, unit: data.unit, byLine: true, per: data.per })),
    "frame-0",
  );

root.querySelector(".still")?.remove();
root.setAttribute("height", "100%");
root.append(
  svg(
    "foreignObject",
    { width: "100%", height: "100%" },
    html("main", { lang: "en" }, heading, holder, notes),
  ),
);
addEventListener("popstate", draw);
searchOnSlash(holder);
draw();
