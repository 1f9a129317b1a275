// A heat balance, from its start through each term to the forecast.

import { html, svg } from "./dom.js";
import { mark, number, signed } from "./values.js";

const NEGLIGIBLE_K = 0.05;
/** Terms that miss the forecast by this much must not look as if they explained it. */
const UNEXPLAINED_K = 1;

export function waterfall({ start_c: start, terms, end_c: end, quality }) {
  const rest = end - terms.reduce((sum, [, change]) => sum + change, start);
  const shown = terms.filter(([, change]) => Math.abs(change) >= NEGLIGIBLE_K);
  if (Math.abs(rest) >= UNEXPLAINED_K) shown.push(["Not accounted for", rest]);
  const levels = [start];
  for (const [, change] of shown) levels.push(levels.at(-1) + change);
  const [least, most] = [Math.min(...levels, end), Math.max(...levels, end)];
  const at = (level) => 1 + (98 * (level - least)) / (most - least || 1);
  const bar = (kind, from, to) => {
    const [x, width] = [Math.min(at(from), at(to)), Math.abs(at(to) - at(from))];
    const edge = `${at(to)}%`;
    return svg(
      "svg",
      { "aria-hidden": true },
      svg("rect", { class: kind, x: `${x}%`, width: `${width}%`, y: "15%", height: "70%" }),
      svg("line", { class: kind, x1: edge, x2: edge, y1: 0, y2: "100%" }),
    );
  };
  const row = (kind, label, from, to, ...words) =>
    html(
      "tr",
      { class: kind },
      html("th", { scope: "row" }, label),
      html("td", {}, bar(kind, from, to)),
      html("td", { class: quality }, words),
    );
  const figure = (text) => html("span", { class: "figure" }, text);
  const level = (label, c) => row("level", label, c, c, mark(quality), figure(`${number(c)} °C`));
  return html(
    "table",
    { class: "waterfall" },
    level("Start", start),
    shown.map(([label, change], index) =>
      row(
        change > 0 ? "gain" : "loss",
        label,
        levels[index],
        levels[index + 1],
        figure(`${signed(change, 1)} K`),
      ),
    ),
    level("Forecast end", end),
  );
}
