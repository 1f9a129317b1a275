// The stations and ladles, laid out from the tags' own declarations.

import { heatAddress, stationAddress } from "./addresses.js";
import { html, into } from "./dom.js";
import { label, reasons, value } from "./values.js";

const STAGES = { bof: "Converter", lf: "Ladle furnace", rh: "Degasser", caster: "Caster" };
const LEADING = ["Temperature", "Carbon"];
/** With more stations than this, each card folds away all but its main values. */
const MOST_IN_FULL = 8;
const IN_BRIEF = ["EndTemperature", "Superheat"];
const isAdvice = ({ part }) => /^\w+To(Target|Carbon|Temperature)$/.test(part) || part === "Action";
const isIncoming = ({ part }) => part.startsWith("Incoming.");

export function drawShop(live) {
  const owners = new Map();
  for (const [name, tag] of Object.entries(live.tags)) {
    const [owner, ...parts] = name.split(".");
    const part = parts.join(".") || name;
    if (!owners.has(owner)) owners.set(owner, new Map());
    owners.get(owner).set(part, { ...tag, name, part });
  }
  owners.delete("Gateway");
  const others = [...owners].filter(([name]) => !Object.hasOwn(live.stations, name));
  const isLadle = ([, tags]) => tags.has("HeatId") && tags.has("CasterTemperature");
  const columns = Object.entries(STAGES).map(([stage, title]) => [
    title,
    [...owners].filter(([name]) => live.stations[name] === stage),
  ]);
  columns.push(["Other tags", others.filter((owner) => !isLadle(owner))]);
  const brief = Object.keys(live.stations).length > MOST_IN_FULL;

  into("#alarms", alarms(live));
  into(
    "#stations",
    columns.map(
      ([title, cards]) =>
        cards.length > 0 &&
        html(
          "div",
          { class: "stage" },
          html("h2", {}, title),
          cards.map((card) => station(card, brief, Object.hasOwn(live.stations, card[0]))),
        ),
    ),
  );
  into("#ladles", ladles(others.filter(isLadle)));
}

/** The gateway's own alarms are among its faults, which every page shows. */
function alarms(live) {
  return Object.entries(live.tags)
    .filter(([name, tag]) => tag.shape === "alarm" && tag.value && !name.startsWith("Gateway."))
    .map(([name, tag]) =>
      html("li", {}, html("b", {}, `▲ ${name}`), tag.reason || tag.description),
    );
}

function station([name, tags], brief, hasPulpit) {
  const [heat, phase] = [tags.get("HeatId"), tags.get("Phase")];
  const empty = heat?.quality === "good" && !heat.value;
  const rest = [...tags.values()].filter((tag) => tag !== heat && tag !== phase);
  const isMain = (tag) => tag.shape === "estimate" || tag.part === "Action";
  // An empty station explains its own missing values.
  const main = rest.filter(
    (tag) => isMain(tag) && !(empty && tag.follows && tag.quality === "bad"),
  );
  const leading = LEADING.flatMap((part) => main.filter((tag) => tag.part === part));
  const advice = main.filter(isAdvice);
  const others = main.filter((tag) => !leading.includes(tag) && !isAdvice(tag) && !isIncoming(tag));
  const particulars = [
    rows(others.filter((tag) => !(brief && IN_BRIEF.includes(tag.part)))),
    html("div", { class: "advice" }, advice.length > 0 && [html("h4", {}, "Advice"), rows(advice)]),
    html("div", {}, reasons([heat, phase, ...main].filter((tag) => tag && !isIncoming(tag)))),
    incoming(main.filter(isIncoming)),
  ];
  const more = rest.filter((tag) => !isMain(tag));
  return html(
    "article",
    { class: `card station${brief ? " brief" : ""}` },
    html(
      "h3",
      {},
      hasPulpit ? html("a", { href: stationAddress(name) }, name) : name,
      html("span", { class: "heat" }, heat && !empty && heatId(heat)),
      phase && html("span", { class: "phase" }, value(phase)),
    ),
    html(
      "div",
      { class: "leading" },
      leading.map((tag) => html("div", { title: tag.description }, value(tag))),
      empty && html("div", { class: "vacant" }, "No heat"),
    ),
    brief ? rows(others.filter((tag) => IN_BRIEF.includes(tag.part))) : particulars,
    (brief || more.length > 0) &&
      html(
        "details",
        {},
        html("summary", {}, brief ? "Advice, reasons and more" : "More tags"),
        brief && particulars,
        rows(more),
        reasons(more),
      ),
  );
}

const heatId = (tag) =>
  tag.value ? html("a", { href: heatAddress(tag.value) }, value(tag)) : value(tag);

/** These are about the next heat, not the one in the card's title. */
function incoming(tags) {
  const heat = tags.find((tag) => tag.heat)?.heat;
  const none = tags.every((tag) => tag.cause === "no_heat");
  const named = tags.map((tag) => ({ ...tag, part: tag.part.replace("Incoming.", "") }));
  const id = !none && heat && html("a", { href: heatAddress(heat) }, html("bdi", {}, heat));
  return html(
    "div",
    { class: "incoming" },
    tags.length > 0 && [
      html("h4", {}, none ? "No next heat" : "Next heat ", id),
      !none && [rows(named), reasons(named)],
    ],
  );
}

function rows(tags) {
  const row = (tag) =>
    html(
      "div",
      {},
      html("dt", { title: tag.description }, label(tag.part)),
      html("dd", {}, value(tag)),
    );
  return html("dl", {}, tags.map(row));
}

function ladles(all) {
  const inUse = all.filter(([, tags]) => tags.get("HeatId").value);
  const unknown = all
    .map(([, tags]) => tags.get("HeatId"))
    .filter((id) => id.quality !== "good" && !id.value);
  const card = ([name, tags]) => {
    const [now, then] = [tags.get("Temperature"), tags.get("CasterTemperature")];
    return html(
      "article",
      { class: "card ladle" },
      html(
        "h3",
        {},
        label(name).replace(/\d+$/, " $&"),
        html("span", { class: "heat" }, heatId(tags.get("HeatId"))),
      ),
      rows([
        { ...now, part: "Now" },
        { ...then, part: "AtTheCaster" },
      ]),
      reasons([...tags.values()]),
    );
  };
  return (
    all.length > 0 && [
      html("h2", {}, "Ladles"),
      html("div", { class: "ladles" }, inUse.map(card)),
      reasons(unknown) ||
        (inUse.length === 0 && html("p", { class: "note" }, "No ladle is under way.")),
    ]
  );
}
