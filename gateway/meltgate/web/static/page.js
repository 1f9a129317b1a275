// What is asked for, and how often.

import { show } from "./dom.js";
import { refresh, repeat } from "./feed.js";
import { refreshHeats } from "./heats.js";
import { drawModels } from "./models.js";
import { drawShop } from "./shop.js";
import { refreshSpectra } from "./spectra.js";
import { clock } from "./values.js";

const FRESH_MS = 3000;
const MODELS_FRESH_MS = 15000;
let live = null;

function startTheRest() {
  const models = document.querySelector("#models");
  repeat(1500, () => refreshHeats(live.stations));
  repeat(500, () => refreshSpectra(Object.keys(live.frame_ages_s).sort()));
  repeat(4000, () =>
    refresh(models, "data/models", MODELS_FRESH_MS, (given) => drawModels(given, live)),
  );
}

repeat(600, () =>
  refresh(document.body, "data/live", FRESH_MS, (given) => {
    const first = live === null;
    live = given;
    drawShop(live);
    const since = clock(Date.now() / 1000, true);
    show(
      document.querySelector("#lost"),
      `No contact with the gateway since ${since}. Do not act on these values.`,
    );
    if (first) startTheRest();
  }),
);
