"""A spectrometer, under the real driver, that is unplugged during a blow."""

import time

from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.usb4000_rig import Rig
from support import until
from whole.trial import Trial, as_if_of_a_plant

STEP_S, PATIENCE_S = 5, 12
BY_THE_FLAME = {
    f"BOF1.{prefix}{quantity}"
    for prefix in ("", "Flame.", "End")
    for quantity in ("Temperature", "Carbon")
} | {"BOF1.OxygenToCarbon", "BOF1.OxygenToTemperature", "LF1.Incoming.Temperature"}


class _Watched(Trial):
    def __init__(self, folder, seed):
        super().__init__(folder, Plant(seed, step_s=STEP_S))
        self.rig = Rig.create(folder / "bus", "USB4D00001")

    def settings(self):
        settings = super().settings()
        flame = as_if_of_a_plant(self.folder / "models")["bof"]["flame"]
        settings["stations"]["BOF1"]["models"]["flame"] = flame
        settings["sources"]["spectrometer"] = self.rig.settings("BOF1")
        settings["sources"]["spectrometer"] |= {"frame_rate_hz": 50, "hang_s": 15}
        settings["predictors"]["flame"] = {"advice": True, "patience_s": PATIENCE_S}
        return settings

    async def sees_flame(self):
        return await self.gateway.value("BOF1.Flame.Health") != "no frames"

    async def blow_on(self):
        """One scan, and a look at its flame. Returns what is Good and rests on the flame."""
        await self.advance(1)
        self.rig.show(self.plant.bath())
        frames = self.rig.state["frames"]
        await until(lambda: not self.rig.state["plugged"] or self.rig.state["frames"] > frames + 2)
        return BY_THE_FLAME & (await self.good()).keys()


async def unplug_mid_blow(folder, seed):
    """The seconds that recovery took, and what was Good before, and later in the blow."""
    async with _Watched(folder, seed).running(warm_up=1) as trial:
        await trial.advance_until(lambda _: trial.plant.bath().blowing)
        while "+" not in (await trial.status())["tags"]["BOF1.EndTemperature"]["model"]:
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
    return recovery_s, before, after
