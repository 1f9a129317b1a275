"""Each check of the contracts fails for a plugin with the fault that it is there to find."""

import asyncio
import socket
from typing import ClassVar

import pytest
from pydantic import BaseModel

from meltgate.api import (
    GOOD,
    Cause,
    Changed,
    Estimate,
    Feed,
    Kind,
    Output,
    Predictor,
    Reading,
    Source,
    bad,
    uncertain,
)
from meltgate.testing import PredictorContract, SourceContract, _sources

TAG = "LF1.Energy"


class Sound(Predictor):
    def __init__(self, settings, site):
        self.outputs = [Output(TAG, "Energy", "kWh", follows="LF1")]
        self.count = 0

    def update(self, step):
        stay = step.stations["LF1"].stay
        if stay is None:
            return [Estimate.none(TAG, step.now, bad(Cause.NO_HEAT, "no heat"))]
        energy, verdict = stay.number("energy_kwh"), stay.verdict("energy_kwh")
        return self.spoil(Estimate(TAG, stay.heat, step.now, energy, verdict=verdict), step)

    def spoil(self, estimate, step):
        return [estimate]


def changing(**fields):
    return type("Changed", (Sound,), {"spoil": lambda _, e, step: [e._replace(**fields)]})


class Lax(Sound):
    Settings = type("Settings", (BaseModel,), {})


class Astray(Sound):
    def __init__(self, settings, site):
        self.outputs = [Output(TAG, "Energy", follows="LF9")]


class Lazy(Sound):
    def spoil(self, estimate, step):
        return [estimate] if step.events else []


class CountsTicks(Sound):
    def spoil(self, estimate, step):
        self.count += 1
        return [estimate._replace(value=float(self.count))]


class Forgetful(Sound):
    def spoil(self, estimate, step):
        self.count += sum(isinstance(event, Changed) for event in step.events)
        return [estimate._replace(value=float(self.count))]


class Unwatched(changing(verdict=GOOD)):
    def __init__(self, settings, site):
        self.outputs = [Output(TAG, "Energy")]


class SoundSource(Source):
    feeds = (Feed("LF1", "energy_kwh", Kind.TOTAL),)
    kept: ClassVar[list] = []

    def __init__(self, settings, site):
        self.starts = 0

    async def scans(self, clock):
        self.starts += 1
        yield self.first([Reading("LF1", "energy_kwh", 1.0, clock.now(), Kind.TOTAL)])
        await asyncio.Event().wait()

    def first(self, scan):
        return scan


def starting(first):
    return type("Starting", (SoundSource,), {"first": first})


class Eager(SoundSource):
    def __init__(self, settings, site):
        self.kept.append(socket.socket())


LEAKS_SOCKET = starting(lambda self, scan: self.kept.append(socket.socket()) or scan)
LEAKS_TASK = starting(lambda _, scan: asyncio.ensure_future(asyncio.sleep(999)) and scan)
STRAY = Reading("LF1", "argon_min", 1.0, 0.0)


def checks(plugin):
    base = SourceContract if issubclass(plugin, Source) else PredictorContract
    contract = type("Contract", (base,), {"plugin": plugin})()
    return {name: getattr(contract, name) for name in dir(base) if name.startswith("test_")}


@pytest.mark.parametrize("plugin", [Sound, SoundSource])
def test_a_sound_plugin_passes_every_check(plugin):
    assert len(checks(plugin)) >= 6
    for check in checks(plugin).values():
        check()


@pytest.mark.parametrize(
    ("plugin", "check", "complaint"),
    [
        (Lax, "unknown_settings", "misspelt"),
        (Astray, "declared_soundly", "follows no station"),
        (changing(tag="LF1.Other"), "their_types", "not among its outputs"),
        (changing(value="hot"), "their_types", "cannot hold 'hot'"),
        (changing(low=-2.0, high=-1.0), "their_types", "outside its own interval"),
        (changing(verdict=uncertain(Cause.DRIFT, "")), "their_types", "no reason"),
        (changing(verdict=bad(Cause.NO_MODEL, "none")), "their_types", "nothing was ever Good"),
        (Lazy, "renews", "did not renew"),
        (CountsTicks, "spacing", "with more ticks"),
        (Forgetful, "restart", "after save and restore"),
        (Unwatched, "every_source", "Good with every source lost"),
        (changing(verdict=GOOD), "one_stale_input", "stale LF1 energy_kwh"),
        (Eager, "opens_nothing", "socket"),
        (starting(lambda _, scan: []), "first_scan", "lacks"),
        (starting(lambda _, scan: [*scan, STRAY]), "first_scan", "only declared feeds"),
        (starting(lambda self, scan: scan * (self.starts == 1)), "again", "after a restart"),
        (LEAKS_SOCKET, "closed", "socket"),
        (LEAKS_TASK, "cancelled", "task"),
    ],
)
def test_a_fault_fails_its_check(plugin, check, complaint, monkeypatch):
    monkeypatch.setattr(_sources, "_LETTING_GO_S", 0.2)
    (found,) = (each for name, each in checks(plugin).items() if check in name)
    try:
        with pytest.raises(AssertionError, match=complaint):
            found()
    finally:
        while SoundSource.kept:
            SoundSource.kept.pop().close()
