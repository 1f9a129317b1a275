// One station, for its pulpit.

import { address, heatAddress } from "./addresses.js";
import { html, into } from "./dom.js";
import { followLive } from "./frame.js";
import { mark, value, worst } from "./values.js";
import { waterfall } from "./waterfall.js";

const name = document.querySelector("#pulpit").dataset.station;

/** Each tile shows the first of its tags that the gateway serves. */
const NOW = { Temperature: "Now" };
const END = { EndTemperatureNoAction: "If nothing is done", EndTemperature: "Expected end" };
const STEERING = [NOW, END, { TargetTemperature: "Target" }, { MinutesToDeparture: "Time left" }];
const CARBON = [{ Carbon: "Carbon now" }, { EndCarbon: "End carbon" }];
const CASTING = [
  { TundishTemperature: "Tundish" },
  { Superheat: "Superheat" },
  { Temperature: "In the ladle" },
  { "Incoming.Superheat": "Next superheat" },
];
const AWAITING = [{ "Incoming.Temperature": "Next, on arrival" }];

function draw({ stage, tags: given, instruction }) {
  const tags = Object.fromEntries(
    Object.entries(given).map(([part, tag]) => [part, { ...tag, name: `${name}.${part}` }]),
  );
  const { HeatId: heat, Phase: phase } = tags;
  const empty = heat.quality === "good" && !heat.value;
  const wanted = stage === "caster" ? CASTING : empty ? AWAITING : STEERING;
  // The cause that stands in the sentence's place is not repeated under each tile.
  const said = instruction.doubt?.cause;
  into(
    "#pulpit",
    html(
      "h1",
      {},
      name,
      heat.value && html("a", { href: heatAddress(heat.value) }, value(heat)),
      !empty && html("span", { class: "phase" }, value(phase)),
    ),
    tiles(wanted, tags, said, "main"),
    told(instruction),
    tiles(stage === "bof" && !empty ? CARBON : [], tags, said, "lesser"),
  );
  into("#why", explanation(tags));
}

function tiles(wanted, tags, said, kind) {
  const tile = (choices) => {
    const part = Object.keys(choices).find((each) => each in tags);
    if (!part) return null;
    const tag = tags[part];
    const next = part.startsWith("Incoming.") && tag.heat;
    return html(
      "div",
      { class: "card tile" },
      html("h2", {}, choices[part], next && html("bdi", {}, next)),
      value(tag),
      html("p", {}, tag.quality !== "good" && tag.reason !== said && tag.reason),
    );
  };
  return html("div", { class: `tiles ${kind}` }, wanted.map(tile));
}

function told({ sentence, doubt, if_early: early, if_late: late }) {
  const otherwise = (when, words) =>
    words &&
    html("p", {}, html("span", {}, `Leaving 5 min ${when}`), html("b", { class: "figure" }, words));
  return html(
    "div",
    { id: "instruction", class: `card ${sentence ? "" : "withheld"}`, role: "status" },
    html("p", { class: "sentence figure" }, sentence),
    html("div", { class: "otherwise" }, otherwise("earlier", early), otherwise("later", late)),
    doubt &&
      html(
        "div",
        { class: "caveat" },
        html("p", { class: "cause" }, mark(doubt.quality), `${doubt.about}: ${doubt.cause}`),
        html("p", { class: "cure" }, doubt.cure),
      ),
  );
}

function explanation(tags) {
  const { "Balance.Start": start, EndTemperature: end } = tags;
  const terms = Object.values(tags).filter(
    (tag) => tag.name.startsWith(`${name}.Balance.`) && tag !== start && tag.value !== null,
  );
  if (start?.value == null || end?.value == null) return null;
  return [
    html("h2", {}, "Where the heat goes"),
    html(
      "div",
      { class: "card" },
      waterfall({
        start_c: start.value,
        terms: terms.map((tag) => [tag.description, tag.value]),
        end_c: end.value,
        quality: worst([start, end, ...terms]),
      }),
    ),
  ];
}

followLive(address("data/station", { id: name }), draw);
