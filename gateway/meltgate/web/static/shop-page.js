// The whole shop: what is asked for, and how often.

import { address, heatAddress } from "./addresses.js";
import { curve } from "./curve.js";
import { html, inView, keyed, show } from "./dom.js";
import { refresh, repeat } from "./feed.js";
import { followLive } from "./frame.js";
import { drawModels } from "./models.js";
import { drawShop } from "./shop.js";
import { refreshSpectra } from "./spectra.js";

const HEATS_FRESH_MS = 8000;
const MODELS_FRESH_MS = 15000;
let live = null;

async function refreshHeats() {
  const list = document.querySelector("#heats");
  await refresh(list, address("data/heats"), HEATS_FRESH_MS, (heats) => {
    const make = () =>
      html("article", { class: "card" }, html("h3", {}), html("div", { class: "plot" }));
    const ids = heats.map(({ heat }) => heat);
    keyed(list, ids, make).forEach((card, index) => {
      const { heat, grade, gone } = heats[index];
      show(
        card.firstChild,
        html("a", { href: heatAddress(heat) }, html("bdi", {}, heat)),
        html("bdi", { class: "note" }, grade),
        gone && html("span", { class: "phase" }, "gone"),
      );
    });
  });
  // Only curves in view are asked for, so a large shop costs the gateway no more than a small one.
  for (const card of [...list.children].filter(inView)) {
    await refresh(card, address("data/heat", { id: card.dataset.key }), HEATS_FRESH_MS, (heat) =>
      show(card.lastChild, curve(card.lastChild, heat, { fromTap: true })),
    );
  }
}

function startTheRest() {
  const models = document.querySelector("#models");
  repeat(1500, refreshHeats);
  repeat(500, () => refreshSpectra(Object.keys(live.frame_ages_s).sort()));
  repeat(4000, () =>
    refresh(models, address("data/models"), MODELS_FRESH_MS, (given) => drawModels(given, live)),
  );
}

followLive(address("data/live"), (given) => {
  const first = live === null;
  live = given;
  drawShop(live);
  if (first) startTheRest();
});
