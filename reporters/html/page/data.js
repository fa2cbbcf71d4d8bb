// The embedded data, which page_data.cpp wrote, and sums over it.
import { byId } from "./dom.js";

export const report = JSON.parse(byId("data").textContent);

const frames = report.frames.map(([name, source, user, python]) => ({ name, source, user, python }));

function framesAt(innermost) {
  const stack = [];
  for (let node = innermost; node >= 0; node = report.nodes[node][0]) stack.push(frames[report.nodes[node][1]]);
  return stack.reverse();
}

for (const device of report.devices) {
  device.instants = device.instants.map(([time, footprint, rows, measured, estimate, changes]) =>
    ({ time, footprint, rows, measured, estimate, changes }));
  device.stacks = device.stacks.map(([line, node, folded, module], index) =>
    ({ index, line: device.lines[line], frames: framesAt(node), folded, module }));
  for (const line of device.lines) Object.assign(line, { name: line.label || "other lines", stacks: [] });
  for (const stack of device.stacks) stack.line.stacks.push(stack);
}

export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

export function landmark(device, name) {
  return device.landmarks.find((known) => known.name === name).instant;
}

// From the first memory or marked call, since starting the driver can take most of a short run.
export function spanOf({ instants, calls }) {
  const first = instants.find(({ footprint, changes }) => footprint !== 0 || changes.length > 0) || instants[0];
  return [Math.min(first.time, ...calls.map((call) => call.began)), instants[instants.length - 1].time];
}

// The instant whose step of the curve covers this time.
export function instantAt(device, time) {
  const next = device.instants.findIndex((instant) => instant.time > time);
  return Math.max((next < 0 ? device.instants.length : next) - 1, 0);
}

function forEachChange({ changes }, visit) {
  for (let at = 0; at < changes.length; at += 3) visit(changes[at], changes[at + 1], changes[at + 2]);
}

// Each stack's bytes and number of allocations.
export function talliesAt(device, instant) {
  const tallies = device.stacks.map(() => ({ bytes: 0, count: 0 }));
  for (const earlier of device.instants.slice(0, instant + 1)) {
    forEachChange(earlier, (stack, bytes, count) => {
      tallies[stack].bytes += bytes;
      tallies[stack].count += count;
    });
  }
  return tallies;
}

// The bytes that these lines held together, at every instant.
export function heldOverTime(device, lines) {
  const wanted = new Set(lines);
  const isWanted = device.stacks.map((stack) => wanted.has(stack.line));
  let held = 0;
  return device.instants.map((instant) => {
    forEachChange(instant, (stack, bytes) => {
      if (isWanted[stack]) held += bytes;
    });
    return held;
  });
}

// The most that the lines of each name held together, at any instant of the curve.
export function mostHeldBy(device, nameOf) {
  const names = device.stacks.map((stack) => nameOf(stack.line));
  const held = new Map(names.map((name) => [name, 0]));
  const most = new Map(held);
  for (const instant of device.instants) {
    forEachChange(instant, (stack, bytes) => held.set(names[stack], held.get(names[stack]) + bytes));
    forEachChange(instant, (stack) =>
      most.set(names[stack], Math.max(most.get(names[stack]), held.get(names[stack]))));
  }
  return most;
}
