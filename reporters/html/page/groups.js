// Splits a device's footprint into the bands of the curve, which are also the flame graph's first level.
// A group has a name, a colour, its lines, and its bytes at every instant. They are listed bottom first.
import { heldOverTime, mostHeldBy, report, sum } from "./data.js";

// From the bottom up: what stays put lies under what moves.
const ROW_COLOURS = {
  context: "#9aa7b8",
  code: "#b9a5dc",
  streams: "#c5ab94",
  local_memory: "#e394bd",
  graphs: "#6cc5cf",
  managed: "#c3cc6a",
  imported: "#8fb5a8",
  allocations: "#62c29b",
  tensors: "#6ba5f0",
  cache: "#f2c265",
  pool_unused: "#f0a070",
  rounding: "#c9ced6",
  unexplained: "#e58a8a",
};
const ROLE_COLOURS = {
  "workspaces": "#8fb5a8",
  "parameters": "#6ba5f0",
  "optimizer state": "#6cc5cf",
  "gradients": "#9b8cf0",
  "inputs": "#c3cc6a",
  "KV cache": "#e394bd",
  "activations": "#f08a6c",
  "temporaries": "#a5d67f",
  "other": "#c5ab94",
};
const NAME_COLOURS = ["#6ba5f0", "#62c29b", "#f0a070", "#b9a5dc", "#e394bd", "#6cc5cf", "#c3cc6a"];
const OTHERS_COLOUR = "#c5ab94";

export const rowOf = (line) => line.row === null ? null : report.rows[line.row].key;

// Not unused cache or the driver's own memory, which has a line only because some call was the first to need it.
export const isAllocated = (line) => ["tensors", "allocations"].includes(rowOf(line));

export const hasRoles = (device) => device.lines.some((line) => line.role);

const isCache = (line) => rowOf(line) === "cache";

function byRow(device) {
  const order = Object.keys(ROW_COLOURS);
  return report.rows
    .map(({ key, title }, row) => ({
      key,
      name: title,
      colour: ROW_COLOURS[key] || OTHERS_COLOUR,
      lines: device.lines.filter((line) => line.row === row),
      bytes: device.instants.map((instant) => instant.rows[row]),
    }))
    .sort((a, b) => order.indexOf(a.key) - order.indexOf(b.key));
}

function byName(device, nameOf, othersName) {
  const group = (name, colour, lines) => ({ name, colour, lines, bytes: heldOverTime(device, lines) });
  const allocated = device.lines.filter(isAllocated);
  const names = [...mostHeldBy(device, (line) => isAllocated(line) && nameOf(line))]
    .filter(([name]) => name)
    .sort((a, b) => b[1] - a[1])
    .slice(0, NAME_COLOURS.length)
    .map(([name]) => name);
  const groups = [
    group("the driver's own", ROW_COLOURS.context,
      device.lines.filter((line) => line.row !== null && !isAllocated(line) && !isCache(line))),
    ...names.map((name, rank) =>
      group(name, NAME_COLOURS[rank], allocated.filter((line) => nameOf(line) === name))),
    group(othersName, OTHERS_COLOUR, allocated.filter((line) => !names.includes(nameOf(line)))),
  ];
  const rest = device.instants.map((instant, at) => instant.footprint - sum(groups, ({ bytes }) => bytes[at]));
  const lines = device.lines.filter(isCache);
  return [...groups, { name: "cached, rounded or unexplained", colour: ROW_COLOURS.cache, lines, bytes: rest }];
}

// The row of tensors gives way to its roles.
function byRole(device) {
  return byRow(device).flatMap((row) => row.key !== "tensors" || !hasRoles(device) ? [row]
    : Object.entries(ROLE_COLOURS).map(([name, colour]) => {
      const lines = row.lines.filter((line) => line.role === name);
      return { name, colour, lines, bytes: heldOverTime(device, lines) };
    }));
}

const GROUPINGS = {
  row: byRow,
  role: byRole,
  owner: (device) => byName(device, (line) => line.owner, "other owners"),
  line: (device) => byName(device, (line) => line.label, "other lines"),
};

export function groupsOf(device, grouping) {
  const groups = GROUPINGS[grouping](device);
  return groups.filter((group) => group.key === "unexplained" || group.bytes.some((bytes) => bytes !== 0));
}
