"""A ladle furnace's model with one coefficient, its trainer, and a source that follows a file."""

import asyncio
import csv
import json
import os
import time
from pathlib import Path
from statistics import fmean

import click

from meltgate.api import (
    GOOD,
    Cause,
    Departed,
    Estimate,
    Output,
    Predictor,
    Reading,
    Section,
    SettingsPath,
    Shape,
    Source,
    UserError,
    bad,
    kind_of,
    tick,
    uncertain,
    worst,
)
from meltgate.bundles import Bundle, Card, Target, write_bundle

TEXTBOOK_GAIN, HALF_WIDTH_K = 0.004, 6.0


def bundle(gain, kind="linear", heats=50, targets=("end_temperature_c",)):
    card = Card(
        kind=kind,
        stage="lf",
        method="default",
        origin="plant",
        heats=heats,
        period=("", ""),
        inputs=(),
        targets=tuple(Target(name=name, unit="") for name in targets),
        details={"gain": gain},
    )
    return Bundle.of(card, {})


class LinearPredictor(Predictor):
    """The last probe, plus a gain times the energy since. So it sees each probe at once."""

    kinds = ("linear", "balance")

    def __init__(self, settings, site):
        used = next((b for kind in self.kinds if (b := site.bundles.get(("LF1", kind)))), None)
        self._id = used.id if used else "textbook"
        self._gain = used.card.details["gain"] if used else TEXTBOOK_GAIN
        self._ceiling = GOOD if used else uncertain(Cause.UNFITTED_MODEL, "textbook")
        self._errors = {"LF1": {}}
        self._energy_at_probe = {}
        scored = {
            "Temperature": "probe_temperature_c",
            "EndTemperature": "end_temperature_c",
            "TundishTemperature": "tundish_temperature_c",
            "EndCarbon": "end_carbon_pct",
        }
        self.outputs = [
            *(Output(f"LF1.{tag}", tag, follows="LF1", scored_by=by) for tag, by in scored.items()),
            Output("LF1.Endpoint.Drift", "Drift", shape=Shape.ALARM),
        ]

    def update(self, step):
        errors = self._errors["LF1"].setdefault(self._id, [])
        for event in step.events:
            if isinstance(event, Departed) and (final := event.stay.final("temperature_c")):
                rise = final.value - event.stay.probes[0].value
                errors.append(rise - self._gain * (event.stay.number("energy_kwh") or 0))
                del errors[:-5]
        drift = self._ceiling.good and len(errors) == 5 and abs(fmean(errors)) > 8
        yield Estimate("LF1.Endpoint.Drift", "", step.now, drift)
        stay = step.stations["LF1"].stay
        probes = [p for p in stay.probes if p.quantity == "temperature_c"] if stay else []
        if not probes:
            none = bad(Cause.NO_HEAT, "no probe")
            yield from (Estimate.none(o.tag, step.now, none) for o in self.outputs[:-1])
            return
        energy = stay.number("energy_kwh") or 0.0
        if self._energy_at_probe.get("probe") != (probe := f"{stay.key}/{len(probes)}"):
            self._energy_at_probe = {"probe": probe, "kwh": energy}
        then, last = self._energy_at_probe["kwh"], probes[-1].value
        verdict = worst(stay.verdict("energy_kwh"), self._ceiling)
        verdict = worst(verdict, uncertain(Cause.DRIFT, "drift") if drift else GOOD)
        now = last + self._gain * (energy - then)
        end = last + self._gain * (stay.number("planned_kwh") - then)
        for output, value in zip(self.outputs, (now, end, now, 0.05), strict=False):
            low, high = value - HALF_WIDTH_K, value + HALF_WIDTH_K
            yield Estimate(output.tag, stay.heat, step.now, value, low, high, verdict, self._id)

    def save(self):
        return {"errors": self._errors, "energy": self._energy_at_probe}

    def restore(self, state):
        self._errors, self._energy_at_probe = state["errors"], state["energy"]


@click.command()
@click.argument("records", type=Path)
@click.option("--out", type=Path)
@click.option("--station", multiple=True)
@click.option("--only", multiple=True)
def train(records, out, station, only):
    """It checks nothing itself. A file `orders` beside the state folder makes it hang or fail."""
    orders = out.parents[2] / "orders"
    order = orders.read_text() if orders.exists() else ""
    if order == "hang":
        orders.with_name("trainer").write_text(f"{os.getpid()} {os.nice(0)}")
        time.sleep(600)
    if order == "fail":
        raise UserError("the records teach nothing")
    assert (station, only) == (("LF1=lf",), ("LF1",))
    with (records / "LF1-heats.csv").open() as file:
        rows = list(csv.DictReader(file))
    rise = sum(float(row["end_temperature_c"]) - float(row["start_temperature_c"]) for row in rows)
    gain = rise / sum(float(row["energy_kwh"]) for row in rows)
    write_bundle(bundle(gain, heats=len(rows)), out / "LF1")
    (out / "report.html").write_text(f"{len(rows)} heats")


def readings(time, values):
    """One scan at LF1. None stands for a Bad status."""
    dead = bad(Cause.BAD_INPUT, "the meter is dead")
    return [
        tick(time),
        *(
            Reading("LF1", s, v, time, kind_of(s), dead if v is None else GOOD)
            for s, v in values.items()
        ),
    ]


class ScanFile(Source):
    """A line holds a time and its values. After a restart it goes on from the gateway's time."""

    class Settings(Section):
        file: SettingsPath

    feeds = ()
    silence_s = patience_s = 600

    def __init__(self, settings, site):
        self._file = settings.file

    async def scans(self, clock):
        seen, start = 0, clock.now()
        while True:
            lines = self._file.read_text().split("\n")[seen:-1]
            seen += len(lines)
            for at, values in map(json.loads, lines):
                if at > start:
                    yield readings(at, values)
            await asyncio.sleep(0.02)
