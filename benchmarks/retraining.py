"""A gateway that starts with no model and is given no command, on the simulated shop.

It lives through a quiet spell, an upset, a month of faults and their repair. In that month the
LF's energy meter reads 0 with a Good status, and every probe at the RH reads the same. Plant time
waits while a model trains. Each final probe, as it should have read, scores the `EndTemperature`
that the journal shows just before it.
"""

import argparse
import asyncio
import logging
import math
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks._shop import DAY_S, FastForward, fresh_seed, status

from meltgate.journal import JournalReader
from meltgate_plugins.simulator.plant import Plant

BATCH_S, REVIEW_S, LAST_HEATS = 30, 3600, 40
STUCK_C = 1590.0


class Shop(FastForward):
    faulty = False

    def __init__(self, folder, plant):
        stations = {name: {"stage": each.stage} for name, each in plant.stations.items()}
        super().__init__(folder, plant, stations=stations, retraining={"promote": True})
        self.finals = defaultdict(dict)
        """By station and heat: the first final probe."""

    async def send(self, scan):
        heats = {r.station: r.value for r in self.latest.values() if r.signal == "heat"}
        for reading in scan:
            if reading.signal == "heat" and reading.value:
                heats[reading.station] = reading.value
            elif reading.signal == "end_temperature_c" and reading.value:
                self.finals[reading.station].setdefault(heats[reading.station], reading)
        await super().send([spoilt(reading) for reading in scan] if self.faulty else scan)

    async def spend(self, days):
        for _ in range(round(days * DAY_S / REVIEW_S)):
            state = await self.live(REVIEW_S, BATCH_S)
            while state["retraining"]["reviewed"] < self.plant.now:
                await asyncio.sleep(0.05)
                state = await status(self.gateway)


def spoilt(reading):
    if (reading.station, reading.signal) == ("LF1", "energy_kwh"):
        return reading._replace(value=0.0)
    probe = reading.signal.partition("_")[::2] in {
        (role, "temperature_c") for role in ("start", "probe", "end")
    }
    stuck = reading.station == "RH1" and probe and reading.value
    return reading._replace(value=STUCK_C) if stuck else reading


def shown_before(journal, probe):
    before = math.nextafter(probe.time, 0)
    tag = f"{probe.station}.EndTemperature"
    return journal.history(tag, 0, before, 1, newest_first=True)[0]


def row(journal, spell, station, probes):
    pairs = [(shown_before(journal, probe), probe.value) for probe in probes]
    good = [shown.verdict.good for shown, _ in pairs]
    runs = (i for i in range(len(good) - 9) if sum(good[i : i + 10]) >= 9)
    lapse = next((i for i in range(len(good) - 9) if sum(good[i : i + 10]) <= 5), None)
    back = 0 if lapse is None else next((i for i in runs if i > lapse), "never")
    last = pairs[-LAST_HEATS:]
    errors = [abs(shown.value - true) for shown, true in last if shown.value is not None]
    held = [shown.low <= true <= shown.high for shown, true in pairs if shown.verdict.good]
    return (
        f"| {spell} | {station} | {len(pairs)} | {back} | {fmean(good[-LAST_HEATS:]):.0%} "
        f"| {fmean(errors or [math.nan]):.1f} | {sum(held)} of {len(held)} |"
    )


async def run(folder, seed, days, fault_days):
    plant = Plant(seed)
    spells = {"No model": days, "Upset": days, "Faults": fault_days, "Repaired": days / 2}
    rows, steps = [], []
    async with Shop(folder, plant).running() as shop:
        for spell, length in spells.items():
            if spell == "Upset":
                plant.upset()
            shop.faulty = spell == "Faults"
            shop.finals.clear()
            await shop.spend(length)
            await shop.gateway.beats(4)
            with JournalReader(shop.gateway.state) as journal:
                for station, probes in shop.finals.items():
                    rows.append(row(journal, spell, station, probes.values()))
                    print(rows[-1], flush=True)
                new = journal.actions()[::-1][len(steps) :]
                steps += [f"- {spell}, {action}: {detail}" for _, _, action, detail in new]
    print("", *(step.partition(", with its report")[0] for step in steps), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=fresh_seed())
    parser.add_argument("--days", type=float, default=7, help="of the first two spells")
    parser.add_argument("--fault-days", type=float, default=30)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"One simulated line, seed {options.seed}\n")
    print(
        f"| Spell | Station | Heats | Heats until 9 in 10 are Good | Good, last {LAST_HEATS} "
        f"| Mean error, last {LAST_HEATS}, K | Good intervals that held |"
    )
    print("|---|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder), options.seed, options.days, options.fault_days))


if __name__ == "__main__":
    main()
