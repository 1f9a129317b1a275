"""One heat under two spellings or a corrected id, and tags that are read at different instants."""

import pytest

from engine.furnace import Furnace
from meltgate.api import Arrived, Renamed, tick
from meltgate.engine import summarise


def heats(furnace):
    return [stay.heat for stay in (*furnace.station.gone, *furnace.station.stays.values())]


def test_an_id_of_zeros_is_no_heat_and_padding_makes_no_new_one():
    furnace = Furnace()
    furnace.scan(5, heat="00000000")
    furnace.scan(10, heat="00005001")
    furnace.scan(20, heat=5001)
    furnace.result(15, "5001", "probe_carbon_pct", 0.08)
    furnace.scan(30, heat="00000000")
    assert (heats(furnace), furnace.probes("00005001")) == (["00005001"], [0.08])
    assert furnace.station.stay is None


@pytest.mark.parametrize(
    ("shown", "meter"),
    [
        ({"phase": "treating"}, "energy_kwh"),
        ({"phase": "treating"}, "meter_kwh"),
        ({"arc_on": 1}, "meter_kwh"),
        ({}, "energy_kwh"),
    ],
)
@pytest.mark.parametrize("probed_after_s", [3, 300])
def test_an_id_corrected_during_the_work_leaves_one_heat(shown, meter, probed_after_s):
    furnace = Furnace()
    furnace.scan(5, meter_kwh=0)
    furnace.scan(10, heat="5010", probe_temperature_c=None)
    furnace.scan(20, probe_temperature_c=1560, **shown)
    furnace.scan(90, **{meter: 2000})
    key, events = furnace.station.stay.key, furnace.scan(100, heat="5001")
    assert not furnace.station.verdict.good
    events += furnace.scan(102, **{meter: 2100})
    furnace.restart()
    events += furnace.scan(100 + probed_after_s, end_temperature_c=1590)
    assert [event[1:] for event in events if isinstance(event, Arrived | Renamed)] == [("5010",)]
    stay = furnace.station.stay
    assert (heats(furnace), stay.key, furnace.station.verdict.good) == (["5001"], key, True)
    assert (summarise(stay)[meter], furnace.probes("5001")) == (2100, [1560, 1590])
    furnace.result(50, "5010", "probe_carbon_pct", 0.08)
    assert furnace.probes("5001")[-1] == 0.08


def test_an_id_corrected_before_the_work_begins_leaves_one_heat():
    furnace = Furnace()
    furnace.scan(10, heat="5010", ladle=7, steel_t=110)
    furnace.scan(30, phase="waiting")
    furnace.scan(100, heat="5001")
    furnace.shop.apply([tick(1200)])
    assert (heats(furnace), furnace.of("5001").number("steel_t")) == (["5001"], 110)


@pytest.mark.parametrize("lag_s", [-0.2, 0, 8])
@pytest.mark.parametrize(
    "sign", [{"energy_kwh": 0}, {"phase": "waiting"}, {"ladle": 8}, {"steel_t": 120}]
)
def test_any_sign_of_a_new_heat_makes_it_one_from_the_time_of_its_id(sign, lag_s):
    furnace = Furnace()
    furnace.scan(10, heat="A", ladle=7, steel_t=110)
    furnace.scan(20, phase="treating", energy_kwh=2000, probe_temperature_c=1560)
    for time, values in sorted([(100, {"heat": "B"}), (100 + lag_s, sign)], key=lambda s: s[0]):
        furnace.scan(time, **values)
    assert (heats(furnace), furnace.of("B").began, furnace.probes("B")) == (["A", "B"], 1100, [])
    assert furnace.station.verdict.good


def test_work_that_goes_on_with_no_other_sign_is_a_heat_whose_start_was_not_seen():
    furnace = Furnace()
    furnace.scan(10, heat="A")
    furnace.scan(20, phase="treating")
    furnace.scan(100, heat="B")
    furnace.shop.apply([tick(1200)])
    assert furnace.of("B").joined


def test_a_casters_next_heat_is_never_a_correction():
    furnace = Furnace(stage="caster")
    furnace.scan(10, heat="A", ladle=7)
    furnace.scan(20, phase="casting")
    furnace.scan(3000, heat="B")
    assert heats(furnace) == ["A", "B"]


def test_on_a_slow_server_a_scans_tags_may_be_a_second_from_its_id():
    furnace = Furnace()
    furnace.scan(1, skew_s=1, start_temperature_c=None)
    furnace.scan(10, heat="A", steel_t=110, energy_kwh=4000)
    furnace.restart()
    furnace.scan(599.1, steel_t=120, energy_kwh=0, start_temperature_c=1555)
    furnace.scan(600, heat="B")
    furnace.scan(600.5, end_temperature_c=1600)
    assert summarise(furnace.of("A")) == {"steel_t": 110, "energy_kwh": 4000}
    new = {"steel_t": 120, "energy_kwh": 0, "start_temperature_c": 1555}
    assert summarise(furnace.of("B")) == new


def test_a_probe_that_is_told_after_its_heat_has_gone_is_still_its_last():
    furnace = Furnace(probes="by_order")
    furnace.scan(10, heat="A")
    furnace.scan(20, probe_temperature_c=1560)
    furnace.scan(500, probe_temperature_c=1580)
    furnace.scan(801, heat="")
    furnace.scan(800, probe_temperature_c=1600)
    assert summarise(furnace.of("A"))["end_temperature_c"] == 1600


@pytest.mark.parametrize("value", [25, 999.9, 3276.7])
def test_a_temperature_that_no_bath_has_labels_nothing(value):
    furnace = Furnace()
    furnace.scan(10, heat="A")
    furnace.scan(20, end_temperature_c=value)
    furnace.scan(30, end_temperature_c=1600)
    assert furnace.probes("A") == [1600]
