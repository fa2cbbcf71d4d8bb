// The parts that no instant changes: the headline, the other tables, the theme, and what was left out.
import { report } from "./data.js";
import { byId, element, paragraphs } from "./dom.js";
import { formatCount } from "./format.js";

function tableOf({ title, numberColumns, rows }) {
  const rowOfCells = (cells) => element("tr", {}, ...cells.map((cell, column) =>
    element("td", { className: column < numberColumns ? "number" : "" }, cell)));
  return element("details", {}, element("summary", {}, title),
    element("div", { className: "scrolls" }, element("table", {}, ...rows.map(rowOfCells))));
}

function setTheme(theme) {
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  Object.assign(byId("theme"), { textContent: other === "dark" ? "Dark" : "Light", onclick: () => setTheme(other) });
}

export function drawOverview() {
  const [peak, ...rest] = report.headline;
  document.title = `vramtrace: ${peak}`;
  byId("headline").replaceChildren(element("h1", {}, peak), ...paragraphs(rest));
  byId("headline").classList.toggle("incomplete", !report.complete);
  byId("tables").replaceChildren(...report.tables.map(tableOf));
  byId("hints").replaceChildren(...paragraphs(report.hints.map((hint) => `Hint: ${hint}`)));
  setTheme(matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
}

export function drawOmissions(device) {
  const limits = [
    [report.findings.length, report.allFindings, "findings", "`vramtrace report --all` lists every one."],
    [report.devices.length, report.allDevices, "curves", "Add --rank N for another process's."],
  ];
  if (device) {
    limits.push(
      [device.lines.filter((line) => line.label).length, device.allLines, "source lines",
        "The rest are summed as \"other lines\"."],
      [device.stacks.filter((stack) => !stack.folded).length, device.allStacks, "stacks",
        "The rest are summed as \"other stacks\", and still count for their lines."],
      [device.calls.length, device.allCalls, "failed and slow calls", "The worst are marked."],
      [device.phases.length, device.allPhases, "phases", "The longest are marked."]);
  }
  byId("omissions").replaceChildren(...paragraphs(limits
    .filter(([shown, all]) => shown < all)
    .map(([shown, all, what, rest]) => `This page has ${formatCount(shown)} of ${formatCount(all)} ${what}. ${rest}`)));
}
