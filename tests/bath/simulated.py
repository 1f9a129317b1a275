"""The bath predictor on the simulated shop, flame included, and what its tags must agree on."""

import numpy as np

from meltgate.api import Frame, Site, Stage
from meltgate.bundles import SHIPPED, load_bundle
from meltgate.engine import Engine
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.whatif import CHANGES
from meltgate_plugins.simulator.flame import REFERENCE_EXPOSURE_S, Flame, as_row
from meltgate_plugins.simulator.flame_detector import DARK_COUNTS, FULL_SCALE, Detector
from meltgate_plugins.simulator.usb4000_firmware import USB4000_GRID_NM

LADLES = range(1, 7)
SETTINGS = {"ladle": {"advice": True, "ladles": list(LADLES)}, "flame": {"patience_s": 30}}
ROUNDING_K, CLOSED_K = 1e-6, 0.5
TOLERATED_K = 3.0
"""Advice that the limits cut short by less than this is still Good."""
LEVERS = {
    "Energy": ("energy_kwh", 1),
    "Aluminium": ("aluminium_kg", 1),
    "Coolant": ("coolant_kg", -1),
}
RULES = {
    *(f"{word} {rule}" for word in LEVERS for rule in ("is on its side", "closes the gap")),
    "Heating and cooling are never both advised",
    "Scrap is on its side",
    "Oxygen heats only a cold heat",
    "Oxygen stops only on target",
    "The action fits the advice",
    "A finished heat ends as it is",
    "A blow ends no richer in carbon",
    "The terms add up",
    "A ladle and its station",
    "A ladle and its caster",
    "A ladle only cools on its way",
    "The tundish is colder than its ladle",
    "Superheat is the tundish's",
}


def shipped(plant, flame=True):
    """By station and kind."""
    return {
        (name, folder.name.split("-")[1]): load_bundle(folder)
        for name, station in plant.stations.items()
        for folder in SHIPPED.glob(f"{station.stage}-*")
        if flame or not folder.name.endswith("flame")
    }


def engine_for(plant, bundles=None, settings=SETTINGS):
    site = Site(plant.stations, shipped(plant) if bundles is None else bundles, demo=True)
    return Engine(plant.stations, {"bath": BathPredictor(BathSettings(**settings), site)})


def lit(plant, seed=0, blows=0):
    """The plant's scans, each with a frame of BOF1's flame while it blows, after `blows` others."""
    detector, was_blowing = Detector(seed, USB4000_GRID_NM), False
    for scan in plant.scans():
        bath = plant.bath("BOF1")
        if bath.blowing and not was_blowing:
            blows += 1
            flame = Flame(seed, blows, detector.true_nm)
        if was_blowing := bath.blowing:
            light = flame.light(np.array([as_row(bath)]), np.array([plant.now]))
            counts = detector.expose(light, REFERENCE_EXPOSURE_S)[0]
            saturated = (counts >= FULL_SCALE).sum() >= 3
            counts = (np.minimum(counts, FULL_SCALE) - DARK_COUNTS).astype(np.float32)
            exposure = USB4000_GRID_NM, counts, REFERENCE_EXPOSURE_S, saturated
            scan = [*scan, Frame("BOF1", plant.now, *exposure)]
        yield scan


def disagreements(engine, seen):
    """Each way in which the Good tags now contradict each other. `seen` counts by rule."""
    tags = _GoodTags(engine)
    for rule, where, holds, *values in tags.comparisons():
        if None not in values:
            seen[rule] += 1
            if not holds(*values):
                yield f"{rule}, at {where}: {values}"


def _same(*values):
    return np.ptp(values) < ROUNDING_K


class _GoodTags:
    """Each comparison is a rule, a place, a test and its values. Any that is not Good is None."""

    def __init__(self, engine):
        self.engine = engine

    def __call__(self, tag, heat=None):
        found = self.engine.estimates.get(tag)
        return found.value if found and found.verdict.good and heat in (None, found.heat) else None

    def comparisons(self):
        for name, station in self.engine.shop.stations.items():
            if not (stay := station.stay):
                continue
            found = [*self._of_belief(name, stay), *self._of_levers(name, stay)]
            found += self._of_blow(name, stay) if station.stage is Stage.BOF else ()
            yield from ((rule, f"{name} {stay.heat}", *rest) for rule, *rest in found)
        for ladle in (f"Ladle{number}" for number in LADLES):
            if heat := self(f"{ladle}.HeatId"):
                ends = (
                    self(f"{ladle}.CasterTemperature"),
                    self("Caster1.Incoming.Temperature", heat),
                )
                yield "A ladle and its caster", ladle, _same, *ends
                yield from ((rule, ladle, *rest) for rule, *rest in self._of_way(ladle, heat))

    def _of_belief(self, name, stay):
        now, end = self(f"{name}.Temperature"), self(f"{name}.EndTemperature")
        if stay.finished:
            unsteered = self(f"{name}.EndTemperatureNoAction")
            yield "A finished heat ends as it is", _same, now, end, unsteered
        if terms := [self(t) for t in self.engine.estimates if t.startswith(f"{name}.Balance.")]:
            yield "The terms add up", lambda end, *terms: _same(sum(terms), end), end, *terms
        for number in LADLES:
            yield (
                "A ladle and its station",
                _same,
                self(f"Ladle{number}.Temperature", stay.heat),
                now,
            )
        tundish, superheat = self(f"{name}.TundishTemperature"), self(f"{name}.Superheat")
        yield "The tundish is colder than its ladle", lambda a, b: a < b, tundish, now
        cast = tundish, superheat, stay.number("liquidus_c")
        yield "Superheat is the tundish's", lambda c, k, liquidus: _same(c - k, liquidus), *cast

    def _of_levers(self, name, stay):
        gap_k, amounts = (
            self._gap_k(name),
            {word: self(f"{name}.{word}ToTarget") for word in LEVERS},
        )
        for word, (signal, sign) in LEVERS.items():
            if (amount := amounts[word]) is None or gap_k is None:
                continue
            wanted_k = sign * gap_k
            yield f"{word} is on its side", _on_its_side, amount, wanted_k
            if amount:
                done_k = sign * self._what_if(stay.heat, signal, amount)
                yield f"{word} closes the gap", _closes, done_k, wanted_k
        heating = amounts["Energy"] if amounts["Aluminium"] is None else amounts["Aluminium"]
        both = heating, amounts["Coolant"]
        yield "Heating and cooling are never both advised", lambda a, b: not (a and b), *both

    def _of_blow(self, name, stay):
        gap_k, target = self._gap_k(name), self(f"{name}.TargetTemperature")
        to_carbon, to_target = (self(f"{name}.OxygenTo{w}") for w in ("Carbon", "Temperature"))
        anyway = 0.0 if stay.finished else to_carbon
        yield "Oxygen heats only a cold heat", _only_if_cold, to_target, anyway, gap_k
        bath = to_target, self(f"{name}.Temperature"), target
        yield "Oxygen stops only on target", lambda nm3, c, aim: nm3 or c > aim - ROUNDING_K, *bath
        if weighed_kg := stay.number("scrap_kg"):
            scrap = self(f"{name}.ScrapToTarget"), gap_k
            yield "Scrap is on its side", lambda kg, k: (kg - weighed_kg) * k <= 1e-3, *scrap
        advice = (
            self(f"{name}.Action"),
            to_carbon,
            to_target,
            self(f"{name}.CoolantToTarget"),
            gap_k,
        )
        yield "The action fits the advice", _fits, *advice
        carbon = self(f"{name}.EndCarbon"), self(f"{name}.Carbon")
        yield "A blow ends no richer in carbon", lambda end, now: end <= now + 0.002, *carbon

    def _of_way(self, ladle, heat):
        """From the ladle's last station, or from where it is, to the one that it comes to next."""
        stations = self.engine.shop.stations
        at = [name for name, each in stations.items() if each.stay and each.stay.heat == heat]
        leaving = self(f"{at[0]}.EndTemperature" if at else f"{ladle}.Temperature", heat)
        outlook = self.engine.predictors["bath"].outlooks.get(heat)
        if outlook and outlook.ahead:
            incoming = self(f"{outlook.ahead[0].station}.Incoming.Temperature", heat)
            yield "A ladle only cools on its way", lambda a, b: b <= a + CLOSED_K, leaving, incoming

    def _gap_k(self, name):
        target, unsteered = (
            self(f"{name}.TargetTemperature"),
            self(f"{name}.EndTemperatureNoAction"),
        )
        return None if None in (target, unsteered) else target - unsteered

    def _what_if(self, heat, signal, amount):
        """What the gateway's own what-if says that the amount does at the heat's station."""
        engine, amounts = self.engine, (amount * (each == signal) for each in CHANGES)
        step = engine.view("bath", engine.last_step)
        return engine.predictors["bath"].call("Gateway.WhatIf", step, [heat, *amounts]).change_k[0]


def _on_its_side(amount, wanted_k):
    return wanted_k > 0 if amount else wanted_k <= TOLERATED_K


def _closes(done_k, wanted_k):
    return -CLOSED_K < wanted_k - done_k < TOLERATED_K + CLOSED_K


def _only_if_cold(to_target, anyway, gap_k):
    return abs(gap_k) < 0.01 or (to_target > anyway + 1e-3) == (gap_k > 0)


def _fits(action, to_carbon, to_target, coolant_kg, gap_k):
    if action == "reblow":
        return max(to_carbon, to_target) > 0
    return coolant_kg > 0 if action == "cool" else abs(gap_k) <= 15
