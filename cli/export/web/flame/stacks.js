// Makes trees of a slice's stacks.
import { withCallees } from "../data/passes.js";
import { MARKER } from "../format.js";
import { Tree } from "./tree.js";

/** @typedef {import("../data/slice.js").Slice} Slice */
/** @typedef {import("../data/dataset.js").Dataset} Dataset */

/** @type {Place} */
const ROOT = { name: "all", file: "", line: 0, kind: MARKER };

/**
 * Adds the stacks that have any weight.
 * @param {Tree} tree
 * @param {number} side
 * @param {Dataset} data
 * @param {{own: Float64Array, total: Float64Array}} weights
 * @param {(frame: number) => number} labelOf
 * @param {(node: number, frame: number, weight: number) => void} note
 */
function addStacks(tree, side, { callerOf, frameOf }, { own, total }, labelOf, note) {
  const nodes = new Int32Array(total.length);
  for (let stack = 0; stack < total.length; stack++) {
    if (!total[stack]) continue;
    const node = tree.child(
      callerOf[stack] < 0 ? 0 : nodes[callerOf[stack]],
      labelOf(frameOf[stack]),
    );
    nodes[stack] = node;
    tree.own[side][node] += own[stack];
    note(node, frameOf[stack], total[stack]);
  }
}

/**
 * A node for a function is shown with its heaviest line, which is where one wants to look.
 * @param {Dataset} data @param {{own: Float64Array, total: Float64Array}} weights For each stack.
 * @param {boolean} byLine @param {boolean} inverted Puts callees above their callers.
 */
export function treeOf(data, weights, byLine, inverted) {
  const groups = data.lists.ids(byLine ? "frame.by_line" : "frame.by_function");
  // Inverted, a stack has a node for each of its frames.
  const most = inverted
    ? withCallees(weights.own.map(Math.sign), data.callerOf).reduce((a, b) => a + b, 0)
    : data.callerOf.length;
  const [frames, heaviest] = [new Int32Array(most + 1), new Float64Array(most + 1)];
  const tree = new Tree((node) => (node ? data.place(frames[node]) : ROOT), most);
  const note = (
    /** @type {number} */ node,
    /** @type {number} */ frame,
    /** @type {number} */ weight,
  ) => {
    if (heaviest[node] >= weight) return;
    frames[node] = frame;
    heaviest[node] = weight;
  };
  if (!inverted) addStacks(tree, 0, data, weights, (frame) => groups[frame], note);
  for (let leaf = 0; inverted && leaf < weights.own.length; leaf++) {
    let node = 0;
    for (let stack = leaf; stack >= 0 && weights.own[leaf]; stack = data.callerOf[stack]) {
      node = tree.child(node, groups[data.frameOf[stack]]);
      note(node, data.frameOf[stack], weights.own[leaf]);
    }
    tree.own[0][node] += weights.own[leaf];
  }
  return tree.finish();
}

/**
 * One tree of both sides, in rates. As in diff's SVG, no node is judged for noise: a
 * function's change may be spread over many, each too small to tell.
 * @param {import("../data/contrast.js").Contrast} contrast
 */
export function treeOfChanges(contrast) {
  const [places, heaviest, labels] = [[ROOT], [0], new Map()];
  const most = contrast.sides.reduce((sum, { data }) => sum + data.callerOf.length, 0);
  const tree = new Tree((node) => places[node], most, 2);
  contrast.sides.forEach((slice, side) => {
    /** @type {number[]} */
    const known = [];
    const labelOf = (/** @type {number} */ frame) => {
      const { name, file } = slice.data.place(frame);
      const key = `${contrast.twinOf(file)}\n${name}`;
      if (!labels.has(key)) labels.set(key, labels.size);
      return labels.get(key);
    };
    heaviest.fill(0);
    addStacks(
      tree,
      side,
      slice.data,
      slice.stacks(contrast.metric.name),
      (frame) => (known[frame] ??= labelOf(frame)),
      (node, frame, weight) => {
        if (!(heaviest[node] >= weight))
          [places[node], heaviest[node]] = [slice.data.place(frame), weight];
      },
    );
  });
  tree.own = tree.own.map((own, side) =>
    own.map((amount) => amount / contrast.scales[side].seconds),
  );
  return tree.finish();
}
