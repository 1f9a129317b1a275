// A tag's value, with its quality marked by a sign as well as by colour.

import { html } from "./dom.js";

export const MARKS = { good: "", uncertain: "?", bad: "✕" };
const MOST_NAMED = 4;

/** For results and differences. A tag's figure and interval come written from the gateway. */
export const number = (size, decimals = 0) =>
  size
    .toFixed(decimals)
    .replace(/^-(?=[0.]*$)/, "")
    .replace("-", "−");

export const signed = (size, decimals = 0) =>
  number(size, decimals).replace(/^(?=[\d.]*[1-9])/, "+");

export const worst = (tags) =>
  Object.keys(MARKS).findLast((quality) => tags.some((tag) => tag.quality === quality));

export const mark = (quality) =>
  MARKS[quality] &&
  html("b", { class: `mark ${quality}`, role: "img", "aria-label": quality }, MARKS[quality]);

export function value(tag) {
  const { quality, unit, figure, interval } = tag;
  const shown = quality !== "bad" && tag.value !== null;
  const text =
    figure ?? (typeof tag.value === "boolean" ? (tag.value ? "yes" : "no") : String(tag.value));
  return html(
    "span",
    { class: `value ${quality}`, "data-tag": tag.name, title: tag.reason || null },
    html(
      "span",
      { class: figure && "whole" },
      shown && tag.simulated && html("span", { class: "sim" }, "SIM"),
      mark(quality),
      html("bdi", { class: "figure" }, shown ? text : "–"),
      shown && unit && html("span", { class: "unit" }, unit),
    ),
    shown && interval && [" ", html("span", { class: "spread" }, interval)],
  );
}

/** Why some of these tags are not Good: each reason once, with the tags that it is about. */
export function reasons(tags) {
  const doubted = tags.filter((tag) => tag.quality !== "good");
  const lines = [...Map.groupBy(doubted, (tag) => tag.quality + tag.reason).values()].map(
    (alike) => {
      const [{ quality, reason }] = alike;
      const names =
        alike.length <= MOST_NAMED
          ? alike.map((tag) => label(tag.part)).join(", ")
          : `${alike.length} tags`;
      return html("li", {}, mark(quality), `${names}: ${reason}`);
    },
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

export function date(time, withZone = false) {
  const parts = {
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
  };
  const timeZoneName = withZone ? "short" : undefined;
  return new Date(time * 1000).toLocaleString("en-GB", { ...parts, timeZoneName });
}
