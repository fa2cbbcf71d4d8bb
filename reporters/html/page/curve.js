// Memory over time, drawn by dygraphs.
import { instantAt, spanOf } from "./data.js";
import { byId } from "./dom.js";
import { formatBytes, formatInstant } from "./format.js";
import { drawCursor, drawMarkers } from "./markers.js";

const CURVE_HELP = "Click to choose an instant, drag to zoom.";
const SNAP_PIXELS = 3;

// Its legend is built from HTML strings with inline styles, which the page's policy forbids.
Dygraph.PLUGINS.splice(Dygraph.PLUGINS.indexOf(Dygraph.Plugins.Legend), 1);

// A spike is narrower than a pointer can hit, so the highest instant nearby wins.
function instantUnder(chart, device, event) {
  const x = event.clientX - byId("curve").getBoundingClientRect().left;
  let best = instantAt(device, chart.toDataXCoord(x));
  device.instants.forEach(({ time, footprint }, at) => {
    if (Math.abs(chart.toDomXCoord(time) - x) <= SNAP_PIXELS && footprint > device.instants[best].footprint) best = at;
  });
  return best;
}

// The card's size is in sight once memory comes near it.
function heightOf(device, groups) {
  const highest = Math.max(1024, ...device.instants.map((_, at) =>
    groups.reduce((top, { bytes }) => top + Math.max(bytes[at], 0), 0)));
  return 1.08 * (highest > device.capacity / 2 ? Math.max(highest, device.capacity) : highest);
}

function byteTicks(_, highest) {
  const step = 2 ** Math.ceil(Math.log2(highest / 6));
  return Array.from({ length: Math.floor(highest / step) + 1 }, (__, tick) =>
    ({ v: tick * step, label: formatBytes(tick * step) }));
}

export class Curve {
  constructor(choose) {
    this.choose = choose;
    const plot = byId("curve");
    plot.onmousemove = (event) => this.point(instantUnder(this.chart, this.device, event));
    plot.onmouseleave = () => byId("pointed").replaceChildren(CURVE_HELP);
    plot.onmouseleave();
    // dygraphs cancels the press, which would have given it the keyboard.
    plot.onclick = () => plot.focus({ preventScroll: true });
    byId("unzoom").onclick = () => this.chart.updateOptions({ dateWindow: this.wholeRun });
    plot.ondblclick = byId("unzoom").onclick;
  }

  timeOf(seconds) {
    const [first, last] = this.window;
    return formatInstant(seconds, last - first);
  }

  point(instant) {
    const { time, footprint } = this.device.instants[instant];
    byId("pointed").textContent = `${formatBytes(footprint)} at ${this.timeOf(time)}`;
  }

  draw(device, groups, instant) {
    const [first, last] = spanOf(device);
    const margin = Math.max((last - first) / 100, 1e-6);
    this.wholeRun = [Math.max(first - margin, 0), last + margin];
    if (device !== this.device) this.window = this.wholeRun;
    Object.assign(this, { device, instant });
    if (this.chart) this.chart.destroy();

    // dygraphs puts its last series at the bottom.
    const series = [...groups].reverse();
    const rows = device.instants.map(({ time }, at) => [time, ...series.map(({ bytes }) => bytes[at])]);
    // The last instant gets a step too, so that it can be seen and clicked.
    rows.push([last + margin, ...rows[rows.length - 1].slice(1)]);
    this.chart = new Dygraph(byId("curve"), rows, {
      labels: ["time", ...series.map((_, number) => `band${number}`)],
      colors: series.map(({ colour }) => colour),
      stackedGraph: true,
      stepPlot: true,
      fillAlpha: 0.85,
      highlightCircleSize: 0,
      gridLineColor: "#8b94a3",
      gridLineWidth: 0.25,
      axisLineColor: "#8b94a3",
      axisLabelFontSize: 12,
      dateWindow: this.window,
      valueRange: [0, heightOf(device, groups)],
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 80, axisLabelFormatter: (time) => formatInstant(time, 1e-3) },
        y: { axisLabelWidth: 62, ticker: byteTicks },
      },
      interactionModel: { mousedown: Dygraph.defaultInteractionModel.mousedown, willDestroyContextMyself: true },
      clickCallback: (event) => this.choose(instantUnder(this.chart, device, event)),
      drawCallback: (chart) => this.overlay(chart),
    });
  }

  overlay(chart) {
    this.window = chart.xAxisRange();
    byId("unzoom").hidden = this.window[0] <= this.wholeRun[0] && this.window[1] >= this.wholeRun[1];
    drawMarkers(chart, this.device, this.choose);
    drawCursor(chart, this.device, this.instant);
  }

  mark(instant) {
    this.instant = instant;
    const { time } = this.device.instants[instant];
    if (time > this.window[1] || (this.device.instants[instant + 1] || { time }).time < this.window[0]) {
      byId("unzoom").onclick();
    }
    drawCursor(this.chart, this.device, instant);
  }
}
