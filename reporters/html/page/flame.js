// What was live at one instant, by call stack, with callers above their callees.
import { sum } from "./data.js";
import { byId, classes, element } from "./dom.js";
import { formatBytes, formatShare } from "./format.js";

const FLAME_HELP = "Callers lie above their callees. Click a frame to zoom in, and the top one to zoom out.";
const LEVEL_PIXELS = 22;
// The least share of the width for which a frame is drawn, named, and given its size.
const NARROWEST_SHARE = 0.003;
const NAMED_SHARE = 0.025;
const SIZED_SHARE = 0.17;

function childOf(parent, name, properties) {
  if (!parent.children.has(name)) {
    parent.children.set(name, { name, bytes: 0, colour: parent.colour, children: new Map(), ...properties });
  }
  return parent.children.get(name);
}

// The frames to draw for a stack, outermost first.
export function shownFrames({ line, frames, folded }, hideLibrary) {
  const own = { name: line.name, user: true };
  if (folded) return line.label ? [{ name: "other stacks" }, own] : [own];
  if (!hideLibrary && frames.length > 0) return frames;
  return frames.some((frame) => frame.user) ? frames.filter((frame) => frame.user) : [own];
}

function pathOf(stack, tree, hideLibrary) {
  if (tree === "modules") return stack.module ? stack.module.split(".").map((name) => ({ name, user: true })) : [];
  const frames = tree === "python" ? stack.frames.filter((frame) => frame.python) : stack.frames;
  return shownFrames({ ...stack, frames }, hideLibrary);
}

export function flameTree({ device, instant, groups, tallies, tree, hideLibrary, matches }) {
  const root = { name: device.label, bytes: device.instants[instant].footprint, children: new Map() };
  for (const { name, colour, lines, bytes } of groups) {
    const band = childOf(root, name, { colour, bytes: bytes[instant], isBand: true });
    for (const stack of lines.flatMap((line) => line.stacks)) {
      const held = tallies[stack.index].bytes;
      if (held === 0) continue;
      const isMatch = matches !== null && matches(stack);
      let node = band;
      for (const frame of pathOf(stack, tree, hideLibrary)) {
        node = childOf(node, frame.name, { source: frame.source, isLibrary: !frame.user });
        node.bytes += held;
        node.isFaded = matches !== null && !isMatch && node.isFaded !== false;
      }
    }
  }
  return root;
}

// `path` names the frames down to the one that fills the width. It is followed as far as it still exists.
export function drawFlame(root, path, zoom) {
  const boxes = [];
  let levels = 0;

  function draw(node, trail, left, width) {
    const figures = `${formatBytes(node.bytes)} (${formatShare(node.bytes, root.bytes)})`;
    const title = [node.name, figures, node.source].filter(Boolean).join("  ·  ");
    const faded = node.isFaded;
    levels = Math.max(levels, trail.length + 1);
    boxes.push(element("button", {
      className: classes("frame", { root: node === root, band: node.isBand, library: node.isLibrary, faded }),
      title,
      dataset: { bytes: node.bytes },
      style: {
        left: `${left * 100}%`,
        width: `${width * 100}%`,
        top: `${trail.length * LEVEL_PIXELS}px`,
        backgroundColor: node.colour || "",
      },
      onclick: () => zoom(trail),
      onmouseenter: () => byId("frame").replaceChildren(title),
    }, width < NAMED_SHARE ? "" : element("span", {}, node.name),
    width < SIZED_SHARE ? "" : element("small", {}, formatBytes(node.bytes))));

    const children = [...node.children.values()].filter((child) => child.bytes > 0);
    const zoomed = trail.every((name, level) => name === path[level]) &&
      children.find((child) => child.name === path[trail.length]);
    if (zoomed) {
      draw(zoomed, [...trail, zoomed.name], 0, 1);
      return;
    }
    if (node !== root) children.sort((a, b) => b.bytes - a.bytes);
    // Beside a negative row, the others add up to more than the footprint.
    const scale = width / Math.max(node.bytes, sum(children, (child) => child.bytes));
    let next = left;
    for (const child of children) {
      const share = child.bytes * scale;
      if (child.isBand || share >= NARROWEST_SHARE) draw(child, [...trail, child.name], next, share);
      next += share;
    }
  }

  draw(root, [], 0, 1);
  const flame = byId("flame");
  flame.replaceChildren(...boxes);
  flame.style.height = `${levels * LEVEL_PIXELS}px`;
  flame.onmouseleave = () => byId("frame").replaceChildren(FLAME_HELP);
  flame.onmouseleave();
}
