"""The faults that only real time can show."""

from whole.faults import CLOCK_STEPS, OUTAGES, RESOLUTION_K, suffer
from whole.trial import LiveTrial
from whole.unplugging import unplug_mid_blow


async def test_on_the_gateways_own_clock_no_outage_or_clock_step_changes_a_good_value(tmp_path):
    async with LiveTrial(tmp_path, seed=32).running() as trial:
        for name, fault in ({n: OUTAGES[n] for n in ("link cut", "kill -9")} | CLOCK_STEPS).items():
            harm = await suffer(trial, fault, scans=1, scans_after=0)
            assert (harm.gap_k < RESOLUTION_K, harm.withheld) == (True, set()), (name, harm)
        assert trial.compared > 100


async def test_nothing_that_rests_on_an_unplugged_spectrometer_is_good_for_that_blow(tmp_path):
    _, before, after = await unplug_mid_blow(tmp_path, seed=7)
    assert {"BOF1.Temperature", "BOF1.Flame.Temperature", "BOF1.EndTemperature"} <= before
    assert not after
