// Sizes, times and counts, as core/units.h writes them.

const BYTE_UNITS = [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30], ["TiB", 2 ** 40]];
const TIME_UNITS = [["us", 1e-6], ["ms", 1e-3], ["s", 1], ["min", 60], ["h", 3600], ["days", 86400]];

function formatIn(value, units) {
  const [name, scale] = units.filter((unit) => Math.abs(value) >= unit[1]).pop() || units[0];
  const scaled = Math.abs(value) / scale;
  const rounder = scaled >= 100 ? 1 : scaled >= 10 ? 10 : 100;
  return `${Math.sign(value) * Math.round(scaled * rounder) / rounder} ${name}`;
}

export const formatBytes = (bytes) => formatIn(bytes, BYTE_UNITS);
export const formatSeconds = (seconds) => seconds === 0 ? "0 s" : formatIn(seconds, TIME_UNITS);
export const formatCount = (count) => count.toLocaleString("en-US");

export function formatShare(part, whole) {
  const share = whole > 0 ? part / whole : 0;
  return `${(share * 100).toFixed(Math.abs(share) < 0.1 ? 1 : 0)}%`;
}

// With enough digits to tell apart the instants of a curve that spans `span` seconds.
export function formatInstant(seconds, span) {
  const digits = Math.min(Math.max(3 - Math.floor(Math.log10(span || 1)), 0), 9);
  return `${Number(seconds.toFixed(digits))} s`;
}

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
