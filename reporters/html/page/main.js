// Holds what the reader has chosen, and redraws what depends on it.
import { Curve } from "./curve.js";
import { landmark, report, talliesAt } from "./data.js";
import { byId, element, swatch } from "./dom.js";
import { drawFindings } from "./findings.js";
import { drawFlame, flameTree } from "./flame.js";
import { capitalised, formatBytes, formatShare } from "./format.js";
import { groupsOf, hasRoles } from "./groups.js";
import { drawOmissions, drawOverview } from "./overview.js";
import { matcherFor, Sites } from "./sites.js";

const state = { device: null, instant: 0, groups: [], chosenLine: null, flamePath: [] };
const curve = new Curve(chooseInstant);
const sites = new Sites();

function drawHolders() {
  const view = {
    ...state,
    tallies: talliesAt(state.device, state.instant),
    tree: byId("tree").value,
    hideLibrary: byId("hide-library").checked,
    matches: matcherFor(byId("search").value),
  };
  const { chosenLine } = state;
  const matches = view.matches || (chosenLine === null ? null : (stack) => stack.line.label === chosenLine);
  drawFlame(flameTree({ ...view, matches }), state.flamePath, (path) => {
    state.flamePath = path;
    drawHolders();
  });
  sites.draw(view);
}

function drawLedger({ device, instant, groups }) {
  const { time, footprint, measured, estimate } = device.instants[instant];
  const notes = [
    ...device.landmarks.filter((known) => known.instant === instant && known.name !== "time").map(({ name }) => name),
    ...device.calls.filter((call) => call.failure === instant).map((call) => call.title),
    ...estimate ? ["estimated from device-wide readings"] : [],
  ];
  byId("instant").replaceChildren(`${device.label} at ${curve.timeOf(time)}: ${formatBytes(footprint)}`,
    ...notes.map((note) => element("span", { className: "tag" }, note)));
  byId("legend").replaceChildren(...groups.map(({ key, name, colour, bytes }) => {
    const held = bytes[instant];
    const figures = key === "unexplained" && !measured ? [element("strong", {}, "unknown")]
      : [element("strong", {}, formatBytes(held)), element("small", {}, formatShare(held, footprint))];
    return element("li", { dataset: { name: key || name, bytes: held } }, swatch(colour), name, ...figures);
  }));
}

function chooseInstant(instant, chosenLine = null) {
  Object.assign(state, { instant: Math.min(Math.max(instant, 0), state.device.instants.length - 1), chosenLine });
  curve.mark(state.instant);
  for (const button of byId("landmarks").children) {
    button.setAttribute("aria-pressed", Number(button.value) === state.instant);
  }
  drawLedger(state);
  drawHolders();
}

function drawPickers(device) {
  const inOrder = [...report.devices].sort((a, b) => a.process - b.process || a.number - b.number);
  const hasHosts = inOrder.some((each) => each.host !== device.host);
  const processes = new Map(inOrder.map((each) =>
    [each.process, each.processName + (hasHosts ? ` on ${each.host}` : "")]));
  const option = (value, name, selected) => element("option", { value, selected }, name);
  byId("process").replaceChildren(...[...processes].map(([process, name]) =>
    option(process, name, process === device.process)));
  byId("device").replaceChildren(...inOrder.filter((each) => each.process === device.process).map((each) =>
    option(report.devices.indexOf(each), each.label, each === device)));
  for (const picker of [byId("process"), byId("device")]) picker.parentElement.hidden = picker.length < 2;
  byId("landmarks").replaceChildren(...device.landmarks.map(({ name, instant }) =>
    element("button", { value: instant, onclick: () => chooseInstant(instant) },
      name === "time" ? "Chosen time" : capitalised(name))));
}

function chooseDevice(device, instant = landmark(device, "peak"), chosenLine = null) {
  Object.assign(state, { device, groups: groupsOf(device, byId("grouping").value), flamePath: [] });
  drawPickers(device);
  drawOmissions(device);
  curve.draw(device, state.groups, instant);
  chooseInstant(instant, chosenLine);
}

function showFinding({ device, instant }, line) {
  byId("search").value = "";
  chooseDevice(device, instant, line);
  byId("explorer").scrollIntoView({ block: "nearest" });
}

function listen() {
  const step = (by) => chooseInstant(state.instant + by);
  byId("earlier").onclick = () => step(-1);
  byId("later").onclick = () => step(1);
  byId("curve").onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") step(key === "ArrowLeft" ? -1 : 1);
  };
  byId("process").onchange = ({ target }) =>
    chooseDevice(report.devices.find((device) => device.process === Number(target.value)));
  byId("device").onchange = ({ target }) => chooseDevice(report.devices[target.value]);
  byId("grouping").onchange = () => chooseDevice(state.device, state.instant, state.chosenLine);
  byId("hide-library").onchange = drawHolders;
  byId("tree").onchange = () => {
    // Of Python's frames, it is mostly the libraries' that the reader has not seen yet.
    if (byId("tree").value === "python") byId("hide-library").checked = false;
    drawHolders();
  };
  byId("search").oninput = drawHolders;
}

drawOverview();
drawFindings(showFinding);
if (report.devices.length > 0) {
  byId("explorer").hidden = false;
  listen();
  if (hasRoles(report.devices[0])) byId("grouping").value = "role";
  for (const option of document.querySelectorAll("[value=role], [value=modules]")) {
    option.hidden = !report.devices.some(hasRoles);
  }
  chooseDevice(report.devices[0], landmark(report.devices[0], report.opening));
} else {
  drawOmissions(null);
}
