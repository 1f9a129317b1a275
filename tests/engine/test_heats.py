"""Which heat each reading is credited to."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.furnace import Furnace
from meltgate.api import Cause, Kind, Phase, Reading, tick
from meltgate.engine import summarise


@given(
    order=st.permutations(["heat", "energy_kwh", "steel_t", "grade", "phase"]),
    jitter=st.lists(st.sampled_from([-0.2, 0, 0.2]), min_size=5, max_size=5),
    restart_at=st.integers(0, 5),
)
def test_one_plc_scan_is_credited_alike_in_any_order(order, jitter, restart_at):
    furnace = Furnace()
    furnace.scan(10, heat="A", grade="S235", steel_t=110, phase="treating")
    furnace.scan(500, energy_kwh=4000)
    new = {"heat": "B", "energy_kwh": 5, "steel_t": 120, "grade": "S355", "phase": "waiting"}
    for index, (signal, shift) in enumerate(zip(order, jitter, strict=True)):
        if index == restart_at:
            furnace.restart()
        furnace.scan(600 + shift, **{signal: new[signal]})
    assert summarise(furnace.of("A")) == {"energy_kwh": 4000, "steel_t": 110, "grade": "S235"}
    assert summarise(furnace.of("B")) == {"energy_kwh": 5, "steel_t": 120, "grade": "S355"}
    assert furnace.of("B").verdict("energy_kwh").good
    assert furnace.of("B").phase is Phase.WAITING


@pytest.mark.parametrize("id_first", [True, False])
def test_a_total_that_was_still_rising_stays_with_its_heat(id_first):
    furnace = Furnace()
    furnace.scan(10, heat="A")
    furnace.scan(500, energy_kwh=4000)
    scans = [(599.8, {"energy_kwh": 4010}), (600, {"heat": "B"})]
    for time, values in reversed(scans) if id_first else scans:
        furnace.scan(time, **values)
    assert furnace.of("A").number("energy_kwh") == 4010
    assert furnace.of("B").number("energy_kwh") is None


def test_what_the_last_heat_left_in_a_tag_does_not_count_but_zero_and_levels_do():
    furnace = Furnace()
    furnace.scan(10, heat="A", grade="S235", energy_kwh=4000, lime_kg=0, steel_t=110)
    furnace.scan(20, phase="finished")
    furnace.scan(600, heat="B")
    furnace.scan(610, energy_kwh=4000)
    assert summarise(furnace.of("B")) == {"grade": "S235", "lime_kg": 0}
    assert not furnace.of("B").finished


def test_two_equal_probes_are_two_but_one_sent_again_is_one():
    furnace = Furnace()
    furnace.scan(10, heat="A")
    furnace.scan(20, probe_temperature_c=1600)
    furnace.scan(30, probe_temperature_c=1600)
    furnace.lose(40)
    assert furnace.station.verdict.bad
    assert furnace.of("A").verdict("energy_kwh").bad
    furnace.scan(50, heat="A", probe_temperature_c=1600, energy_kwh=0)
    assert furnace.probes("A") == [1600, 1600]
    assert furnace.of("A").verdict("energy_kwh").good
    assert furnace.of("A").gap_ended == 1050


def test_a_probe_found_on_first_connecting_is_not_taken_for_a_new_one():
    furnace = Furnace(started=False)
    furnace.scan(10, heat=510008, probe_temperature_c=1600, energy_kwh=300)
    assert furnace.probes("510008") == []
    assert furnace.of("510008").joined
    assert furnace.of("510008").number("energy_kwh") == 300


@pytest.mark.parametrize(
    ("found", "patchy"),
    [
        ({"heat": "A", "energy_kwh": 900, "probe_temperature_c": 1580}, False),
        ({"heat": "A", "energy_kwh": 900, "probe_temperature_c": 1590}, True),
        ({"heat": "B", "energy_kwh": 0, "probe_temperature_c": 1580}, True),
    ],
)
def test_a_stay_is_patchy_if_it_began_or_was_probed_in_a_gap(found, patchy):
    furnace = Furnace()
    furnace.scan(10, heat="A")
    furnace.scan(20, probe_temperature_c=1580)
    furnace.lose(30)
    furnace.scan(90, **found)
    assert furnace.station.stay.sight.good != patchy


def test_a_heat_that_began_during_a_gap_gets_nothing_of_the_last_one():
    furnace = Furnace()
    furnace.scan(10, heat="A", steel_t=110, lime_kg=50, phase="treating")
    furnace.lose(40)
    furnace.scan(900, heat="B", steel_t=110, lime_kg=50, energy_kwh=700, phase="treating")
    assert summarise(furnace.of("B")) == {"energy_kwh": 700}
    assert furnace.of("B").joined


def test_a_lifetime_counter_becomes_a_total_and_is_doubted_if_its_start_is_unknown():
    furnace = Furnace(started=False)
    furnace.scan(0, heat="A", meter_kwh=90_000)
    furnace.scan(100, meter_kwh=91_000)
    assert furnace.of("A").verdict("meter_kwh").cause is Cause.JOINED_MIDWAY
    furnace.scan(600, heat="B")
    furnace.scan(700, meter_kwh=93_500)
    assert summarise(furnace.of("B"))["meter_kwh"] == 2500
    furnace.scan(800, meter_kwh=10)
    furnace.scan(900, meter_kwh=20)
    assert not furnace.of("B").verdict("meter_kwh").good


def test_a_total_that_is_reset_midway_is_doubted_for_the_rest_of_the_stay():
    furnace = Furnace()
    furnace.scan(10, heat="A")
    for time, energy in [(100, 4000), (200, 0), (300, 5000)]:
        furnace.scan(time, energy_kwh=energy)
    assert not furnace.of("A").verdict("energy_kwh").good


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "4000", None])
def test_an_unusable_value_is_bad_until_a_usable_one_comes(value):
    furnace = Furnace()
    furnace.scan(10, heat="A", energy_kwh=100)
    furnace.scan(20, energy_kwh=value)
    assert furnace.of("A").verdict("energy_kwh").bad
    furnace.scan(30, energy_kwh=100)
    assert summarise(furnace.of("A")) == {"energy_kwh": 100}


def test_interleaved_heats_keep_their_own_stays_until_they_time_out():
    furnace = Furnace(displaced_min=10)
    furnace.scan(10, heat="A", energy_kwh=3000)
    furnace.scan(100, heat="B", energy_kwh=200)
    furnace.scan(200, heat="A", energy_kwh=3000)
    furnace.scan(300, energy_kwh=3500)
    assert [(s.heat, s.number("energy_kwh")) for s in furnace.station.stays.values()] == [
        ("A", 3500),
        ("B", 200),
    ]
    furnace.shop.apply([tick(5000)])
    assert (furnace.of("B").ended, furnace.of("A").ended) == (1700, None)


def test_a_heat_that_comes_back_has_a_new_stay():
    furnace = Furnace()
    furnace.scan(10, heat="A", energy_kwh=3000, phase="treating")
    furnace.scan(100, heat="B", energy_kwh=0, phase="idle")
    assert furnace.station.stay.heat == "B"
    furnace.scan(900, heat="A", phase="treating")
    first, second = furnace.station.gone[0], furnace.station.stay
    assert (first.number("energy_kwh"), second.number("energy_kwh")) == (3000, 0)


def test_a_reblow_does_not_leak_into_the_summary():
    furnace = Furnace(stage="bof")
    furnace.scan(10, heat="A", phase="stopped")
    assert furnace.of("A").phase is Phase.CHARGING
    furnace.scan(20, phase="blowing")
    furnace.scan(900, oxygen_nm3=10_000, phase="stopped", end_temperature_c=1610)
    assert furnace.of("A").finished
    furnace.scan(1000, phase="blowing", oxygen_nm3=10_400)
    furnace.scan(1100, phase="stopped", end_temperature_c=1650)
    assert furnace.of("A").blows == 2
    assert summarise(furnace.of("A")) == {
        "energy_kwh": 0,
        "oxygen_nm3": 10_000,
        "end_temperature_c": 1610,
    }


def test_an_aborted_heat_labels_nothing():
    furnace = Furnace()
    furnace.scan(10, heat="A")
    furnace.scan(20, end_temperature_c=1500, phase="aborted")
    assert "end_temperature_c" not in summarise(furnace.of("A"))


def test_a_result_reaches_a_heat_that_has_gone_and_can_be_corrected_and_voided():
    furnace = Furnace(stage="bof")
    furnace.scan(10, heat="A")
    furnace.scan(900, heat="B", phase="idle")
    for value in (0.05, 0.06, None):
        furnace.result(800, "A", "end_carbon_pct", value)
        assert summarise(furnace.of("A")).get("end_carbon_pct") == value
    assert furnace.probes("B") == []


def test_with_one_probe_tag_the_first_is_the_entry_and_the_last_is_final():
    furnace = Furnace(probes="by_order")
    furnace.scan(10, heat="A")
    furnace.scan(20, probe_temperature_c=1560)
    furnace.scan(800, energy_kwh=3000, probe_temperature_c=1600)
    furnace.scan(850, energy_kwh=3300)
    furnace.scan(900, heat=0)
    row = summarise(furnace.of("A"))
    assert (row["start_temperature_c"], row["energy_kwh"], row["end_temperature_c"]) == (
        1560,
        3000,
        1600,
    )


@pytest.mark.parametrize("heat", ["A", "not UTF-8 \udc80"])
def test_a_late_result_reaches_the_snapshot_of_a_stay_that_was_saved_before(heat):
    furnace = Furnace()
    furnace.scan(10, heat=heat)
    furnace.scan(20, heat="")
    for value in (1580.0, 1590.0):
        furnace.shop.save()
        furnace.result(15, heat, "end_temperature_c", value)
        furnace.restart()
        assert furnace.probes(heat) == [value]


def test_an_id_that_blanks_for_a_moment_does_not_restart_the_counters():
    furnace = Furnace()
    furnace.scan(5, meter_kwh=90_000)
    furnace.scan(10, heat="A")
    furnace.scan(500, meter_kwh=94_000)
    furnace.scan(600, heat="")
    furnace.scan(601, heat="A")
    furnace.scan(700, meter_kwh=94_100)
    assert furnace.of("A").joined and not furnace.of("A").verdict("meter_kwh").good


def test_a_counter_that_reads_zero_for_a_moment_is_not_counted_from_there():
    furnace = Furnace()
    furnace.scan(5, meter_kwh=90_000)
    furnace.scan(9, meter_kwh=0)
    furnace.scan(10, heat="A")
    furnace.scan(20, meter_kwh=90_100)
    assert "meter_kwh" not in summarise(furnace.of("A"))


@pytest.mark.parametrize("lag_s", [0.2, 1, 60])
def test_a_total_that_rises_again_before_its_late_reset_is_not_the_new_heats(lag_s):
    furnace = Furnace()
    furnace.scan(10, heat="A", energy_kwh=8000)
    furnace.scan(600, heat="B")
    furnace.scan(600 + lag_s, energy_kwh=8010)
    assert summarise(furnace.of("B")) == {}
    furnace.scan(700, energy_kwh=0)
    furnace.scan(800, energy_kwh=300)
    assert summarise(furnace.of("B")) == {"energy_kwh": 300}


def test_an_addition_made_while_the_id_flickered_leaves_the_total_in_doubt():
    furnace = Furnace()
    furnace.scan(10, heat="A", lime_kg=100)
    furnace.scan(600, heat="B")
    furnace.scan(601, lime_kg=900)
    furnace.scan(602, heat="A")
    assert "lime_kg" not in summarise(furnace.of("A"))
    furnace.scan(700, lime_kg=950)
    assert summarise(furnace.of("A"))["lime_kg"] == 950


def test_nothing_is_credited_to_the_last_heat_while_the_id_is_bad():
    furnace = Furnace()
    furnace.scan(10, heat="A", steel_t=110, grade="S235")
    furnace.scan(500, heat=None)
    furnace.scan(700, steel_t=120, grade="S355", end_temperature_c=1600)
    furnace.scan(800, heat="B")
    assert summarise(furnace.of("A")) == {"energy_kwh": 0, "steel_t": 110}
    assert furnace.of("B").text("grade") == "S355" and furnace.of("B").verdict("grade").good


@pytest.mark.parametrize("lag_s", [0, 1, 5])
@pytest.mark.parametrize("phase", ["stopped", "idle", "charging"])
def test_a_phase_that_lags_the_id_does_not_finish_or_end_the_new_heat(phase, lag_s):
    furnace = Furnace(stage="bof")
    furnace.scan(10, heat="A", phase="blowing")
    furnace.scan(900, heat="B")
    furnace.scan(900 + lag_s, phase=phase)
    stay = furnace.station.stay
    assert (stay.heat, stay.phase, stay.blows) == ("B", Phase.CHARGING, 0)


def test_a_level_that_keeps_changing_does_not_keep_a_stay_open():
    furnace = Furnace(timeout_min=60)
    furnace.scan(10, heat="A")
    for minute in range(1, 90):
        furnace.scan(60 * minute, offgas_co_pct=minute)
    assert furnace.station.stay is None


def test_batches_add_up_for_their_own_heat_and_one_sent_again_counts_once():
    furnace = Furnace()
    furnace.scan(5, bin_kg=None)
    furnace.scan(10, heat="A")
    assert summarise(furnace.of("A"))["bin_kg"] == 0
    for time, weight in [(20, 206), (30, 150), (40, 150)]:
        furnace.scan(time, bin_kg=weight)
    furnace.lose(45)
    furnace.scan(40, heat="A", bin_kg=150)
    furnace.scan(100, heat="B")
    furnace.scan(99, bin_kg=4)
    furnace.scan(110, bin_kg=43)
    furnace.shop.apply([Reading("LF1", "bin_kg", 0.1, 1050.0, Kind.BATCHES, heat="A")])
    assert [summarise(furnace.of(heat))["bin_kg"] for heat in "AB"] == [510.1, 43]


@pytest.mark.parametrize("signal", ["bin_kg", "meter_kwh"])
def test_an_amount_whose_start_was_not_seen_stays_in_doubt_when_its_heat_comes_back(signal):
    furnace = Furnace(started=False)
    furnace.scan(0, heat="A", **{signal: 100})
    furnace.scan(100, heat="B")
    furnace.scan(200, heat="A")
    furnace.scan(300, **{signal: 150})
    assert furnace.of("A").verdict(signal).cause is Cause.JOINED_MIDWAY
