"""What a tag's value, type and status become."""

import math
import re
import time
import tomllib
from pathlib import Path

import pytest
from asyncua import ua
from pydantic import ValidationError

from level2.rig import Listener, source_for
from meltgate.api import GOOD, Cause, Kind, Quality, UserError
from meltgate_plugins.level2.samples import sample_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_first_scan_holds_every_tag_scaled_and_with_its_source_time(plc):
    at = await plc.write(
        time.time() - 900, heat=4711, energy_kwh=2.5, aim_temperature_c=1873.15, grade="S355 \0x"
    )
    settings = plc.settings(
        heat={},
        grade={},
        energy_kwh={"scale": 1000, "kind": "counter"},
        aim_temperature_c={"offset": -273.15},
    )
    async with Listener(source_for(settings)) as heard:
        await heard.lives(1)
    first = {r.signal: (r.value, r.kind, r.verdict) for r in heard.scans[0]}
    assert first == {
        "heat": (4711, Kind.LEVEL, GOOD),
        "grade": ("S355", Kind.LEVEL, GOOD),
        "energy_kwh": (2500, Kind.COUNTER, GOOD),
        "aim_temperature_c": (pytest.approx(1600), Kind.LEVEL, GOOD),
    }
    # On a loaded machine a slow first message can pass for a slightly wrong clock.
    assert [reading.time for reading in heard.scans[0]] == pytest.approx([at] * 4, abs=60)


@pytest.mark.parametrize(
    ("value", "status", "reason"),
    [
        (7.0, "BadSensorFailure", "is BadSensorFailure"),
        (math.nan, "Good", "is not a finite number"),
        (math.inf, "Good", "is not a finite number"),
        ("7", "Good", "is text, not a number"),
        (True, "Good", "is a bit, not a number"),
        ([1.0, 2.0], "Good", "holds a list"),
        (None, "Good", "has no value"),
    ],
)
async def test_a_faulty_value_spoils_only_its_own_tag(plc, value, status, reason):
    await plc.write(energy_kwh=5.0, lime_kg=1.0)
    async with Listener(source_for(plc.settings(energy_kwh={}, lime_kg={}))) as heard:
        await heard.shows("energy_kwh", 5)
        await plc.write(status=status, energy_kwh=value)
        await plc.write(lime_kg=2.0)
        spoilt = await heard.spoils("energy_kwh", f"LF1 energy_kwh {reason}")
        assert (spoilt.value, spoilt.verdict.quality) == (None, Quality.BAD)
        assert (await heard.shows("lime_kg", 2)).verdict == GOOD
        await plc.write(energy_kwh=0.0)
        assert (await heard.shows("energy_kwh", 0)).verdict == GOOD
    assert heard.faults == []


async def test_an_uncertain_value_stays_uncertain(plc):
    await plc.write(status="UncertainLastUsableValue", energy_kwh=5.0)
    async with Listener(source_for(plc.settings(energy_kwh={}))) as heard:
        verdict = (await heard.shows("energy_kwh", 5)).verdict
    assert (verdict.quality, verdict.cause) == (Quality.UNCERTAIN, Cause.STALE_INPUT)


async def test_a_long_numeric_heat_id_keeps_its_last_digit(plc):
    await plc.write(heat=ua.Variant(202603011200000001, ua.VariantType.Int64))
    async with Listener(source_for(plc.settings(heat={}))) as heard:
        await heard.lives(1)
    assert heard.shop.stations["LF1"].present == "202603011200000001"


@pytest.mark.parametrize(
    ("station", "phases", "written", "meant"),
    [
        ("LF1", {}, [True, False], ["treating", "stopped"]),
        ("BOF1", {}, [True, "Tapping", "lunch", 1], ["blowing", "tapping", None, None]),
        ("BOF1", {"0": "idle", "20": "blowing"}, [0, 20.0, 30], ["idle", "blowing", None]),
        ("LF1", {"Нагрев": "treating"}, ["НАГРЕВ"], ["treating"]),
    ],
)
async def test_a_phase_comes_from_a_bit_a_word_or_a_code(plc, station, phases, written, meant):
    await plc.write(phase="idle", delay_min=0)
    settings = plc.settings(station, phase={"phases": phases}, delay_min={})
    async with Listener(source_for(settings)) as heard:
        await heard.lives(1)
        for value in written:
            await plc.write(phase=value)
        await plc.flush(heard)
    assert heard.values("phase")[1:] == meant
    assert [r.verdict.bad for r in heard.readings("phase")[1:]] == [m is None for m in meant]


async def test_queued_plc_scans_come_whole_apart_and_in_order(plc):
    await plc.write(heat="1", energy_kwh=0.0)
    async with Listener(source_for(plc.settings(heat={}, energy_kwh={}))) as heard:
        await heard.lives(1)
        await plc.write(energy_kwh=900.0)
        await plc.write(energy_kwh=0.0, heat="2")
        await plc.write(energy_kwh=40.0)
        await heard.shows("energy_kwh", 40)
    scans = [{r.signal: r.value for r in scan} for scan in heard.scans[1:] if scan]
    assert scans == [{"energy_kwh": 900}, {"energy_kwh": 0, "heat": "2"}, {"energy_kwh": 40}]


@pytest.mark.parametrize(
    ("station", "signal", "tag", "complaint"),
    [
        ("LF1", "heat", "LF1.Heat", "is no NodeId"),
        ("LF1", "heat", "ns=2;i=-1", "is no NodeId"),
        ("LF9", "heat", "i=1", r"add \[stations.LF9\]"),
        ("LF1", "energy_kwh", {"node": "i=1", "trigger": "i=2"}, "trigger is only for"),
        ("LF1", "energy_kwh", {"node": "i=1", "scale": 0}, "must not be 0"),
        ("LF1", "grade", {"node": "i=1", "phases": {"1": "idle"}}, "phases is only for"),
        ("LF1", "heat", {"node": "i=1", "scale": 2}, "takes no scale"),
        ("LF1", "end_temperature_c", {"node": "i=1", "kind": "level"}, "always event"),
        ("LF1", "end_temperature_c", {"node": "i=1", "sampled": "i=2"}, "sampled needs heat"),
    ],
)
async def test_tags_that_make_no_sense_are_refused(station, signal, tag, complaint):
    with pytest.raises((UserError, ValidationError), match=complaint):
        source_for({"url": "opc.tcp://127.0.0.1:1", "tags": {station: {signal: tag}}})


async def test_the_manuals_settings_build_a_source():
    page = (Path(__file__).parents[2] / "docs" / "level2.md").read_text()
    tables = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    feeds = source_for(tables["sources"]["level2"]).feeds
    assert {("LF1", "lime_kg", "batches"), ("LF1", "probe_carbon_pct", "event")} < set(feeds)


async def test_text_in_another_code_page_is_spelt_out_so_that_it_can_be_stored():
    as_received = "Ст3".encode("cp1251").decode(errors="surrogateescape")
    assert sample_of(ua.DataValue(ua.Variant(as_received))).raw == r"\xd1\xf23"
    assert sample_of(ua.DataValue(ua.Variant("Ст3"))).raw == "Ст3"
