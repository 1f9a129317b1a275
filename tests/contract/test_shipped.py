"""The plugins that ship keep the contracts that an outside one is held to."""

import contextlib
import functools
import itertools
from dataclasses import replace

import pytest

from meltgate.api import Site
from meltgate.bundles import SHIPPED, load_bundle
from meltgate.testing import SHOP, PredictorContract, SourceContract
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.level2.source import Level2Source
from meltgate_plugins.replay.blow import scans_of
from meltgate_plugins.replay.source import ReplaySource
from meltgate_plugins.simulator.flame_blows import simulate_blows, write_recordings
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_plant
from meltgate_plugins.simulator.usb4000_rig import MID_BLOW, Rig
from meltgate_plugins.spectrometer.source import SpectrometerSource

MODELLED = Site(
    SHOP.stations,
    {
        (name, card.parent.name.partition("-")[2]): load_bundle(card.parent)
        for name, station in SHOP.stations.items()
        for card in SHIPPED.glob(f"{station.stage}-*/card.json")
    },
    demo=True,
)


@functools.cache
def simulated_heats():
    """Four scans of the shop at a time, to keep the runs short."""
    scans = list(Plant(seed=11, heats=2).scans())
    return [list(itertools.chain(*scans[i : i + 4])) for i in range(0, len(scans), 4)]


@functools.cache
def simulated_blow():
    return list(scans_of(simulate_blows(1, seed=11, frame_rate_hz=0.25)))


class TestBath(PredictorContract):
    plugin, settings = BathPredictor, {"ladle": {"advice": True, "ladles": [1, 2, 3, 4, 5, 6]}}
    site, outages = MODELLED, 3
    scans = staticmethod(simulated_heats)


class TestBathWithFrames(PredictorContract):
    plugin, settings = BathPredictor, {"flame": {"advice": True}, "ladle": {"ladles": [1]}}
    site, outages = replace(MODELLED, stations={"BOF1": SHOP.stations["BOF1"]}), 3
    scans = staticmethod(simulated_blow)


class TestLevel2(SourceContract):
    plugin, follows_source = Level2Source, True

    @contextlib.asynccontextmanager
    async def equipment(self):
        async with of_plant(Plant(seed=11, busy=True)).server() as server:
            yield server.source_settings()


class TestSpectrometer(SourceContract):
    plugin = SpectrometerSource

    @pytest.fixture(autouse=True)
    def emulated_unit(self, tmp_path):
        rig = Rig.create(tmp_path, "USB4C00001")
        rig.show(MID_BLOW)
        self.settings = rig.settings("BOF1")


class TestReplay(SourceContract):
    plugin, follows_source = ReplaySource, True

    @pytest.fixture(autouse=True)
    def recording(self, tmp_path):
        write_recordings(tmp_path, simulate_blows(1, frame_rate_hz=0.1))
        self.settings = {"path": tmp_path}
