// The table of source lines: what each holds at the instant, and what it took over the whole run.
import { report, sum } from "./data.js";
import { byId, classes, element, swatch } from "./dom.js";
import { shownFrames } from "./flame.js";
import { formatBytes, formatCount, formatShare } from "./format.js";

const FIRST_ROWS = 12;

const CACHE_KINDS = {
  idle_cache: "unused cache in empty segments",
  split_cache: "unused cache in segments partly in use",
  private_cache: "unused cache of private pools",
  delayed_free: "freed, but another stream may still use it",
};

function kindOf(line) {
  if (line.use in CACHE_KINDS) return CACHE_KINDS[line.use];
  if (line.row === null) return `${line.use} memory, counted apart`;
  return (line.role || report.rows[line.row].title) + (line.kernel ? ` for ${line.kernel}` : "");
}

const COLUMNS = [
  { title: "Held", value: (row) => row.bytes, format: formatBytes },
  { title: "Share", value: (row) => row.bytes,
    format: (bytes, row) => row.line.row === null ? "" : formatShare(bytes, row.footprint) },
  { title: "Count", value: (row) => row.count, format: formatCount },
  { title: "Line", value: (row) => row.line.name },
  { title: "What", value: (row) => kindOf(row.line) },
  { title: "Owner", value: (row) => row.line.owner },
  { title: "Taken in all", value: (row) => row.line.allocatedBytes, format: formatBytes },
  { title: "Times", value: (row) => row.line.allocations, format: formatCount },
];

// A test for stacks, or null if nothing is searched for.
export function matcherFor(search) {
  const wanted = search.trim().toLowerCase();
  const has = (text) => text.toLowerCase().includes(wanted);
  if (wanted === "") return null;
  return ({ line, frames, module }) =>
    [module, line.name, line.owner, kindOf(line)].some(has) || frames.some((frame) => has(frame.name));
}

function stackOf({ line }, { tallies, hideLibrary }) {
  const held = (stack) => stack.folded ? -1 : tallies[stack.index].bytes;
  const largest = line.stacks.reduce((best, stack) => held(stack) > held(best) ? stack : best);
  const frames = [...shownFrames(largest, hideLibrary)].reverse().map((frame) =>
    element("li", { className: frame.user ? "" : "aside" }, frame.name, element("small", {}, frame.source || "")));
  const caption = line.stacks.length > 1 ? "The largest of its stacks, innermost first:" : "Innermost first:";
  return element("tr", { className: "stack" },
    element("td", { colSpan: 3 }),
    element("td", { colSpan: COLUMNS.length - 3 }, element("p", { className: "aside" }, caption),
      element("ol", {}, ...frames)));
}

export class Sites {
  constructor() {
    this.order = { column: COLUMNS[0], sign: -1 };
    this.opened = new Set();
    this.showsAll = false;
    byId("all-sites").onclick = () => {
      this.showsAll = !this.showsAll;
      this.draw(this.view);
    };
  }

  heading(column) {
    const isSorted = column === this.order.column;
    const sort = () => {
      this.order = { column, sign: isSorted ? -this.order.sign : column.format ? -1 : 1 };
      this.draw(this.view);
    };
    const cell = element("th", { className: column.format ? "number" : "" },
      element("button", { onclick: sort }, column.title));
    if (isSorted) cell.setAttribute("aria-sort", this.order.sign > 0 ? "ascending" : "descending");
    return cell;
  }

  rowsOf(row, colours) {
    const { line } = row;
    const cells = COLUMNS.map(({ value, format }) => format
      ? element("td", { className: "number" }, format(value(row), row)) : element("td", {}, value(row)));
    cells[3].replaceChildren(swatch(colours.get(line) || "transparent"), element("button", {}, line.name));
    const toggle = () => {
      if (!this.opened.delete(line)) this.opened.add(line);
      this.draw(this.view);
    };
    const own = element("tr", {
      className: classes("site", { aside: row.bytes === 0, chosen: line.label === this.view.chosenLine }),
      dataset: { bytes: row.bytes },
      onclick: toggle,
    }, ...cells);
    return this.opened.has(line) ? [own, stackOf(row, this.view)] : [own];
  }

  draw(view) {
    this.view = view;
    const { device, instant, groups, tallies, matches, chosenLine } = view;
    const { column, sign } = this.order;
    const compare = (a, b) => column.format ? a - b : a.localeCompare(b, "en", { numeric: true });
    const rows = device.lines
      .filter((line) => matches === null || line.stacks.some(matches))
      .map((line) => ({
        line,
        bytes: sum(line.stacks, (stack) => tallies[stack.index].bytes),
        count: sum(line.stacks, (stack) => tallies[stack.index].count),
        footprint: device.instants[instant].footprint,
      }))
      .sort((a, b) => sign * compare(column.value(a), column.value(b)) ||
        b.line.allocatedBytes - a.line.allocatedBytes);
    const isListed = (row, rank) => this.showsAll || rank < FIRST_ROWS || row.line.label === chosenLine;
    const colours = new Map(groups.flatMap(({ lines, colour }) => lines.map((line) => [line, colour])));
    const body = rows.filter(isListed).flatMap((row) => this.rowsOf(row, colours));
    if (rows.length === 0) body.push(element("tr", {}, element("td", { colSpan: COLUMNS.length }, "No such line.")));
    byId("sites").replaceChildren(
      element("thead", {}, element("tr", {}, ...COLUMNS.map((each) => this.heading(each)))),
      element("tbody", {}, ...body));
    byId("all-sites").hidden = rows.length <= FIRST_ROWS;
    byId("all-sites").textContent = this.showsAll ? "Show fewer" : `Show all ${formatCount(rows.length)} lines`;
  }
}
