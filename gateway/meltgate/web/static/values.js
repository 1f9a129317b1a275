// A tag's value, with its quality marked by a sign as well as by colour.

import { html } from "./dom.js";

export const MARKS = { good: "", uncertain: "?", bad: "✕" };
const WHOLE_UNITS = ["°C", "K", "kg", "kWh", "Nm³"];

export function number(value, unit, like = value) {
  const size = Math.abs(like);
  let decimals = size < 1 ? 3 : size < 10 ? 2 : size < 100 ? 1 : 0;
  if (WHOLE_UNITS.includes(unit)) decimals = 0;
  return value
    .toFixed(decimals)
    .replace(/^-(?=[0.]*$)/, "")
    .replace("-", "−");
}

function text({ value, unit, shape }) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" && shape !== "count" ? number(value, unit) : String(value);
}

export function value(tag) {
  const { quality, unit, low, high } = tag;
  const shown = quality !== "bad" && tag.value !== null;
  const banded = shown && low !== null && high !== null;
  return html(
    "span",
    { class: `value ${quality}`, "data-tag": tag.name, title: tag.reason || null },
    shown && tag.simulated && html("span", { class: "sim" }, "SIM"),
    MARKS[quality] &&
      html("b", { class: "mark", role: "img", "aria-label": quality }, MARKS[quality]),
    html("bdi", { class: "figure" }, shown ? text(tag) : "–"),
    shown && unit && html("span", { class: "unit" }, unit),
    banded && html("span", { class: "spread" }, spread(tag)),
  );
}

function spread({ value, low, high, unit }) {
  const [below, above] = [value - low, high - value];
  const part = (amount) => number(amount, unit, value);
  // Only a band that is about even may be written as ±.
  if (Math.abs(above - below) > 0.2 * (high - low)) return `(${part(low)} to ${part(high)})`;
  return `±${part(Math.max(below, above))}`;
}

/** Why some of these tags are not Good: each reason once. */
export function reasons(tags) {
  const found = new Map(tags.map((tag) => [tag.quality + tag.reason, tag]));
  const lines = [...found.values()]
    .filter((tag) => tag.quality !== "good")
    .map(({ reason, quality }) =>
      html("li", { class: quality }, html("b", { class: "mark" }, MARKS[quality]), reason),
    );
  return lines.length > 0 && html("ul", { class: "reasons" }, lines);
}

/** `Incoming.Temperature` or `EnergyToTarget`, as words. */
export function label(name) {
  const words = name
    .replaceAll(".", " ")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase();
  return words[0].toUpperCase() + words.slice(1);
}

export function clock(time, seconds = false) {
  const timeStyle = seconds ? "medium" : "short";
  return new Date(time * 1000).toLocaleTimeString("en-GB", { timeStyle });
}
