// What is laid over the curve: failures, slow calls, phases, the card's size and the chosen instant.
import { instantAt, landmark } from "./data.js";
import { byId, element } from "./dom.js";
import { formatBytes, formatSeconds } from "./format.js";

const MOST_LANES = 6;
const LANE_PIXELS = 18;

export const instantOfCall = (device, call) => call.failure === null ? instantAt(device, call.began) : call.failure;

// Where a stretch of time lies on the chart, or null if it is out of sight.
function placed(chart, began, ended) {
  const [first, last] = chart.xAxisRange();
  if (ended < first || began > last) return null;
  const left = chart.toDomXCoord(Math.max(began, first));
  return { left: `${left}px`, width: `${chart.toDomXCoord(Math.min(ended, last)) - left}px` };
}

function drawCalls(chart, device, choose) {
  const marker = (kind, sign, title, instant, time = device.instants[instant].time) => {
    const place = placed(chart, time, time);
    const properties = { className: `marker ${kind}`, title, onclick: () => choose(instant) };
    return place ? [element("button", { ...properties, style: { left: place.left } }, sign)] : [];
  };
  const markerOf = (call) => {
    const title = `${call.title}, at ${call.location}`;
    return call.failure === null ? marker("slow", "◆", title, instantOfCall(device, call), call.began)
      : marker("failed", "✕", title, call.failure);
  };
  // The worst calls come last, and so lie on top.
  byId("markers").replaceChildren(...marker("peak", "▼", "The peak", landmark(device, "peak")),
    ...device.calls.flatMap(markerOf).reverse());
}

function highestWithin(device, began, ended) {
  let best = instantAt(device, began);
  const isHigher = (instant) => device.instants[best].time < began ||
    instant.footprint > device.instants[best].footprint;
  device.instants.forEach((instant, at) => {
    if (instant.time >= began && instant.time <= ended && isHigher(instant)) best = at;
  });
  return best;
}

function drawPhases(chart, device, choose) {
  const spans = device.phases
    .flatMap((phase) => phase.spans.map(([began, ended]) => ({ phase, began, ended })))
    .sort((a, b) => a.began - b.began || b.ended - a.ended);
  const laneEnds = [];
  const bars = [];
  for (const { phase, began, ended } of spans) {
    const place = placed(chart, began, ended);
    if (!place) continue;
    const free = laneEnds.findIndex((end) => end <= began);
    const lane = free >= 0 ? free : Math.min(laneEnds.length, MOST_LANES - 1);
    laneEnds[lane] = ended;
    bars.push(element("button", {
      className: phase.joined ? "phase joined" : "phase",
      title: `${phase.name}: ${formatSeconds(ended - began)}${phase.joined ? ", close repeats drawn as one" : ""}`,
      style: { ...place, top: `${lane * LANE_PIXELS}px` },
      tabIndex: -1,
      onclick: () => choose(highestWithin(device, began, ended)),
    }, phase.name));
  }
  byId("phases").replaceChildren(...bars);
  byId("phases").style.height = `${laneEnds.length * LANE_PIXELS}px`;
}

function drawCapacity(chart, device) {
  const line = byId("capacity");
  line.hidden = device.capacity === 0 || device.capacity > chart.yAxisRange()[1];
  line.textContent = `${device.limited ? "--limit" : "the card"}: ${formatBytes(device.capacity)}`;
  Object.assign(line.style, placed(chart, -Infinity, Infinity), { top: `${chart.toDomYCoord(device.capacity)}px` });
}

export function drawMarkers(chart, device, choose) {
  drawCalls(chart, device, choose);
  drawPhases(chart, device, choose);
  drawCapacity(chart, device);
}

export function drawCursor(chart, device, instant) {
  const { time } = device.instants[instant];
  const place = placed(chart, time, (device.instants[instant + 1] || { time }).time);
  byId("cursor").hidden = !place;
  Object.assign(byId("cursor").style, place, { height: `${chart.getArea().h}px` });
}
