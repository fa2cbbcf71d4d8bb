// The findings, each with a way to the instant that shows it best.
import { heldOverTime, report } from "./data.js";
import { byId, element, paragraphs } from "./dom.js";
import { isAllocated } from "./groups.js";
import { instantOfCall } from "./markers.js";

const OPEN_FINDINGS = 2;

function callOf(finding, devices) {
  const isMeant = (call) => call.location === finding.location && call.began === finding.time;
  for (const device of devices) {
    const call = device.calls.find(isMeant);
    if (!call) continue;
    const action = call.failure === null ? "Show the slow call" : "Show the failure";
    return { device, instant: instantOfCall(device, call), action };
  }
  return null;
}

function largestOf(finding, devices) {
  let best = null;
  for (const device of devices) {
    const here = device.lines.filter((line) => line.label === finding.location);
    // The driver's own memory has a line only because that was the first to need it.
    const own = here.filter((line) => isAllocated(line) || line.row === null);
    const held = heldOverTime(device, own.length > 0 ? own : here);
    const bytes = Math.max(...held);
    if (bytes > (best ? best.bytes : 0)) {
      best = { device, instant: held.indexOf(bytes), bytes, action: "Show the line at its largest" };
    }
  }
  return best;
}

function cardOf(finding, rank, show) {
  const devices = report.devices.filter((device) =>
    device.process === finding.process && (finding.device === 0 || device.id === finding.device));
  const target = callOf(finding, devices) || largestOf(finding, devices);
  const ranks = finding.ranks.length > 0 ? ` (rank ${finding.ranks.join(", ")})` : "";
  const source = finding.source ? [element("p", {}, element("code", {}, finding.source))] : [];
  const below = finding.libraryLine ? [`In ${finding.libraryLine}`] : [];
  const summary = element("summary", {},
    element("span", { className: "severity" }, finding.severity),
    element("span", { className: "what" }, element("strong", {}, finding.title), " ",
      element("span", { className: "aside" }, "at "), element("code", {}, finding.location + ranks)));
  if (target) summary.append(element("button", { onclick: () => show(target, finding.location) }, target.action));
  return element("details", {
    className: `finding ${finding.severity}`,
    dataset: { kind: finding.kind },
    open: rank === 0 || (rank < OPEN_FINDINGS && finding.severity !== "note"),
  }, summary, element("div", { className: "body" },
    element("div", { className: "evidence" }, ...source, ...paragraphs([...below, ...finding.evidence])),
    element("p", { className: "advice" }, element("strong", {}, "To do: "), finding.advice)));
}

export function drawFindings(show) {
  const cards = report.findings.map((finding, rank) => cardOf(finding, rank, show));
  const allClear = `No problems found${report.complete ? "" : " in what could be read"}.`;
  byId("findings").replaceChildren(...cards.length > 0 ? cards : [element("p", { className: "clear" }, allClear)]);
}
