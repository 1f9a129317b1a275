// Finding a heat.

import { address, asked, heatAddress } from "./addresses.js";
import { html } from "./dom.js";
import { askOnce } from "./feed.js";
import { followHeadline } from "./frame.js";
import { againstAim, superheat, table } from "./tables.js";
import { date } from "./values.js";

const query = new URLSearchParams(location.search);

function draw({ heats, before }) {
  const atEnds = (stage) => (heat) =>
    nonEmpty(
      heat.stays
        .filter((stay) => stay.stage === stage && stay.end_c !== null)
        .map((stay) =>
          html("div", {}, againstAim(stay.end_c, stay.aim_c, "°C", stay.verdicts.end)),
        ),
    );
  const at = (stage, cell) => (heat) =>
    heat.stays.filter((stay) => stay.stage === stage).map(cell)[0];
  const older = new URLSearchParams(query);
  older.set("before", before);
  return [
    table(
      heats,
      {
        Heat: ({ heat, at }) => html("a", { href: heatAddress(heat, at) }, html("bdi", {}, heat)),
        Grade: ({ grade }) => html("bdi", {}, grade),
        Began: ({ stays }) => date(stays[0].began),
        Route: ({ stays }) => stays.map((stay) => stay.station).join(" → "),
        Converter: atEnds("bof"),
        Carbon: at("bof", (s) =>
          againstAim(s.end_carbon_pct, s.aim_carbon_pct, "%", s.verdicts.carbon),
        ),
        Reblows: at("bof", (stay) => stay.reblows || null),
        "Ladle furnace": atEnds("lf"),
        Degasser: atEnds("rh"),
        Superheat: at("caster", superheat),
      },
      "No heat in the journal fits. A heat is listed once it has left its first station.",
    ),
    before && html("a", { class: "button", href: `?${older}` }, "Older heats"),
  ];
}

const nonEmpty = (list) => list.length > 0 && list;

function underWay(heats) {
  const links = heats
    .filter(({ gone }) => !gone)
    .map(({ heat }) => html("a", { href: heatAddress(heat) }, html("bdi", {}, heat)));
  return links.length > 0 && [html("span", { class: "note" }, "Under way"), links];
}

for (const field of document.querySelectorAll("input")) field.value = query.get(field.name) ?? "";
followHeadline();
askOnce("#under-way", address("data/heats"), underWay);
askOnce("#found", address("data/search", asked()), draw);
