// Tables of past results, shared by the heats' and the shift's pages.

import { html } from "./dom.js";
import { number, signed } from "./values.js";

const SIGNALS = {
  start_temperature_c: "Arrival probe",
  probe_temperature_c: "Probe",
  end_temperature_c: "Final probe",
  tundish_temperature_c: "Tundish probe",
  start_carbon_pct: "Arrival carbon",
  probe_carbon_pct: "Carbon",
  end_carbon_pct: "Final carbon",
};

export const probeName = (signal) => SIGNALS[signal] ?? signal;

/** `columns` gives each heading's cell for a row. A column with nothing in it is left out. */
export function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return html("p", { class: "card note" }, whenEmpty);
  const filled = Object.entries(columns)
    .map(([heading, cell]) => [heading, rows.map(cell)])
    .filter(([, cells]) => cells.some((cell) => cell || cell === 0));
  const head = filled.map(([heading]) => html("th", { scope: "col" }, heading));
  const body = rows.map((_, index) =>
    html(
      "tr",
      {},
      filled.map(([heading, cells]) => html("td", { "data-heading": heading }, cells[index])),
    ),
  );
  return html(
    "div",
    { class: "card" },
    html(
      "table",
      { class: "records" },
      html("thead", {}, html("tr", {}, head)),
      html("tbody", {}, body),
    ),
  );
}

/** A measurement, and how far it was from its aim. */
export function againstAim(measured, aim, unit, verdict) {
  if (measured === null) return null;
  const decimals = unit === "%" ? 3 : 0;
  const [below, above] = unit === "%" ? ["low", "high"] : ["cold", "hot"];
  const word = { on_aim: "on aim", below: `▼ ${below}`, above: `▲ ${above}` }[verdict];
  return html(
    "span",
    { class: "result" },
    html("b", {}, `${number(measured, decimals)} ${unit}`),
    word && html("span", { class: verdict }, ` ${word} ${signed(measured - aim, decimals)}`),
  );
}

/** At a caster, temperatures are shown above the liquidus if that is known. */
export function superheat({
  arrival_c: steel,
  arrival_aim_c: aim,
  liquidus_c: liquidus,
  verdicts,
}) {
  if (liquidus === null || steel === null) return null;
  return againstAim(steel - liquidus, aim - liquidus, "K", verdicts.arrival);
}
