"""A spectrometer, under the real driver, that is unplugged during a blow."""

import math
import time

from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.usb4000_rig import Rig
from support import until
from whole.trial import Trial

STEP_S, PATIENCE_S = 5, 12


class _Watched(Trial):
    def __init__(self, folder, seed):
        super().__init__(folder, Plant(seed, step_s=STEP_S))
        self.rig = Rig.create(folder / "bus", "USB4D00001")

    def settings(self):
        settings = super().settings()
        settings["sources"]["spectrometer"] = self.rig.settings("BOF1")
        settings["sources"]["spectrometer"] |= {"frame_rate_hz": 50, "hang_s": 15}
        settings["predictors"]["flame"] = {"advice": True, "patience_s": PATIENCE_S}
        return settings

    async def sees_flame(self):
        return await self.gateway.value("BOF1.Flame.Health") != "no frames"

    async def blow_on(self):
        """One scan, and a look at its flame. Returns the Good tags that rest on the flame.

        They are those that differ from the run without faults, which has no spectrometer.
        """
        await self.advance(1)
        self.rig.show(self.plant.bath())
        frames = self.rig.state["frames"]
        await until(lambda: not self.rig.state["plugged"] or self.rig.state["frames"] > frames + 2)
        unlit = self.unfaulted.estimates
        served = {t: v.Value.Value for t, v in (await self.good()).items() if "BOF1." in t}
        unaided = {t for t in self.tags if "BOF1." in t and unlit[t].verdict.good}
        self.withheld = unaided - served.keys()
        return {
            tag
            for tag, value in served.items()
            if not (tag in unaided and math.isclose(value, unlit[tag].value, rel_tol=1e-6))
        }


async def unplug_mid_blow(folder, seed):
    """The seconds that recovery took, and what was Good by the flame before and afterwards."""
    async with _Watched(folder, seed).running(warm_up=1) as trial:
        await trial.advance_until(lambda _: trial.plant.bath().blowing)
        before = set()
        while not {"BOF1.Temperature", "BOF1.EndTemperature"} <= before:
            assert trial.plant.bath().blowing, "the flame never had a part in the forecast"
            before = await trial.blow_on()
        trial.rig.unplug()
        await trial.gateway.shows("Gateway.Sources.spectrometer.Lost", True)
        await trial.advance(PATIENCE_S // STEP_S + 1)
        after = await trial.blow_on()
        trial.rig.plug_in()
        plugged = time.monotonic()
        await until(trial.sees_flame)
        recovery_s = time.monotonic() - plugged
        while trial.plant.bath().blowing:
            after |= await trial.blow_on()
            assert not trial.withheld, "these are Good with no spectrometer at all"
    return recovery_s, before, after
