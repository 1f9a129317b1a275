"""Each probe is counted once, for its own heat, and none is invented."""

import contextlib
import time
from datetime import UTC, datetime

import pytest

from level2.rig import Listener, source_for
from support import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
PROBE = "probe_temperature_c"


@contextlib.asynccontextmanager
async def probing(plc, tag, **settings):
    """Heat 1 has arrived under our eyes, and no probe has been taken."""
    await plc.write(
        heat="", delay_min=0, seq=0, lab_heat="", sampled=datetime(1601, 1, 1, tzinfo=UTC)
    )
    await plc.write(probe_temperature_c=0.0)
    wired = plc.settings(heat={}, delay_min={}, probe_temperature_c=tag)
    async with Listener(source_for(wired | settings)) as heard:
        await heard.lives(1)
        await plc.write(heat="1")
        await plc.flush(heard)
        yield heard
        await plc.flush(heard)


def laboratory(plc):
    return {
        "trigger": plc.node("seq"),
        "heat": plc.node("lab_heat"),
        "sampled": plc.node("sampled"),
    }


@pytest.mark.parametrize(
    ("tag", "written", "counted"),
    [
        ({}, [1580.0, 1580.0, 1580.0], [1580]),
        ({}, [1580.0, 0.0, 1580.0, 1591.0], [1580, 1580, 1591]),
        ({"counts": "writes"}, [1580.0, 1580.0, 0.0], [1580, 1580]),
        ({"blank": [0, 9999], "scale": 0.5}, [9999, 3160, 0], [1580]),
    ],
    ids=["restamped constant", "cleared between", "stamped on writing", "blank codes"],
)
async def test_without_a_trigger_the_value_tells_of_a_probe(plc, tag, written, counted):
    async with probing(plc, tag) as heard:
        for value in written:
            await plc.write(probe_temperature_c=value)
    assert heard.probes() == [("1", value) for value in counted]


@pytest.mark.parametrize("cues", [(1, 1, 2, 0), (True, False, True, False)])
async def test_a_trigger_counts_equal_probes_but_no_restamp_or_reset(plc, cues):
    async with probing(plc, {"trigger": plc.node("seq")}) as heard:
        await plc.write(probe_temperature_c=1200.0)
        for cue in cues:
            await plc.write(probe_temperature_c=1580.0, seq=cue)
    assert heard.probes() == [("1", 1580)] * 2


async def test_a_trigger_that_outruns_its_value_does_not_repeat_the_last_probe(plc):
    async with probing(plc, {"trigger": plc.node("seq")}, settle_s=60) as heard:
        await plc.write(probe_temperature_c=1580.0, seq=1)
        await plc.write(seq=2)
        await plc.flush(heard)
        await plc.write(probe_temperature_c=1604.0)
    assert heard.probes() == [("1", 1580), ("1", 1604)]


async def test_a_trigger_counts_a_value_that_was_not_stamped_again(plc):
    async with probing(plc, {"trigger": plc.node("seq")}, settle_s=0.1) as heard:
        await plc.write(probe_temperature_c=1580.0, seq=1)
        await plc.write(seq=2)
        await until(lambda: len(heard.probes()) == 2)
    assert heard.probes() == [("1", 1580)] * 2


async def test_a_late_result_goes_to_its_heat_and_can_be_corrected_and_voided(plc):
    async with probing(plc, laboratory(plc)) as heard:
        taken = datetime.now(UTC)
        await plc.write(heat="2")
        for seq, value in enumerate([1580.0, 1585.0, 0.0], 1):
            await plc.write(probe_temperature_c=value, seq=seq, lab_heat="1", sampled=taken)
    assert heard.probes() == [("1", 1580), ("1", 1585), ("1", None)]
    [probe] = heard.shop.stations["LF1"].stays["1"].probes
    assert probe.time == pytest.approx(taken.timestamp(), abs=60)


async def test_a_result_whose_heat_tag_is_bad_goes_to_no_heat(plc):
    async with probing(plc, laboratory(plc), settle_s=0) as heard:
        await plc.write(status="BadSensorFailure", lab_heat="1")
        await plc.write(probe_temperature_c=1580.0, seq=1, sampled=datetime.now(UTC))
        await heard.spoils(PROBE, "the heat tag of LF1 probe_temperature_c is BadSensorFailure")
    assert heard.probes() == []


async def test_a_named_result_found_on_starting_is_not_counted_again(plc):
    async with probing(plc, {"heat": plc.node("lab_heat")}) as heard:
        await plc.write(probe_temperature_c=1580.0, lab_heat="1")
    heard.source = source_for(
        plc.settings(heat={}, delay_min={}, probe_temperature_c={"heat": plc.node("lab_heat")})
    )
    await plc.write(probe_temperature_c=1580.0, lab_heat="1")
    async with heard:
        await plc.flush(heard)
    assert heard.probes() == [("1", 1580)]


async def test_an_outage_neither_invents_a_probe_nor_swallows_the_next_equal_one(plc, cable):
    async with probing(plc, {"counts": "writes"}, url=cable.url) as heard:
        for between in (1580.0, 0.0):
            await plc.write(probe_temperature_c=1580.0)
            await plc.flush(heard)
            await cable.pull_out()
            await plc.write(probe_temperature_c=between)
            await cable.plug_in()
            await plc.flush(heard)
        await plc.write(probe_temperature_c=1580.0)
    assert heard.probes() == [("1", 1580)] * 3


async def test_a_named_result_stamped_anew_during_an_outage_is_no_new_one(plc, cable):
    async with probing(
        plc, {"counts": "writes", "heat": plc.node("lab_heat")}, url=cable.url
    ) as heard:
        await plc.write(probe_temperature_c=1580.0, lab_heat="1")
        await plc.flush(heard)
        await cable.pull_out()
        await plc.write(probe_temperature_c=1580.0, lab_heat="1")
        await cable.plug_in()
    assert heard.probes() == [("1", 1580)]


async def test_a_tag_that_returns_from_bad_with_its_old_value_is_no_new_probe(plc):
    async with probing(plc, {"counts": "writes"}) as heard:
        await plc.write(probe_temperature_c=1580.0)
        await plc.write(status="BadNoCommunication", probe_temperature_c=None)
        await plc.write(probe_temperature_c=1580.0)
    assert heard.probes() == [("1", 1580)]


async def test_a_probe_with_an_unexplained_old_stamp_is_uncertain(plc):
    async with probing(plc, {}) as heard:
        await plc.write(time.time() - 3600, probe_temperature_c=1580.0)
    assert "its heat is in doubt" in heard.shop.stations["LF1"].stay.probes[0].verdict.reason
