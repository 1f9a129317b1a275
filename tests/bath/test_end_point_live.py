import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.commands import (
    C,
    T,
    backtest,
    column,
    errors,
    good,
    predict,
    train,
)
from bath.made_up import NOISE_K, bof_heats, changed, lf_heats, shifted
from bath.shop_floor import Floor
from meltgate.api import Cause, Quality, bad

LATER = lf_heats(70, seed=1, first=500)
BLOWS = bof_heats(30, seed=1, first=5000)


def assert_same(estimates, rows, target=T, within=0.01):
    for estimate, row in zip(estimates, rows, strict=True):
        written = [float(row[f"{target}_{part}"]) for part in ("predicted", "low", "high")]
        assert [estimate.value, estimate.low, estimate.high] == pytest.approx(written, abs=within)
        assert (estimate.heat, str(estimate.verdict.quality)) == (row["heat"], row["quality"])


def test_tag_equals_predict_through_gaps_dips_new_grades_and_drift(lf_model):
    heats = LATER[:55] + shifted(LATER[55:], 40)
    heats = changed(heats, 3, start_temperature_c="")
    heats = changed(heats, 6, grade="X70")
    heats = changed(heats, 9, **{T: ""})
    heats = changed(heats, 12, **{T: 1480})
    heats = changed(heats, 15, energy_kwh=20000)
    rows = predict(lf_model, heats)
    assert_same(Floor(lf_model).play(heats), rows)
    assert [n for n, row in enumerate(rows[:55]) if row["quality"] != "good"] == [3, 15]
    assert rows[-1]["quality"] == "uncertain"


def test_tag_equals_predict_while_no_results_come_and_across_a_restart(lf_model):
    heats = LATER[:3] + [heat | {T: ""} for heat in LATER[3:12]] + LATER[12:14]
    floor = Floor(lf_model)
    seen = floor.play(heats[:7])
    floor.restart(lf_model)
    assert_same(seen + floor.play(heats[7:]), predict(lf_model, heats))


def test_converter_tags_equal_predict_and_an_old_lining_spoils_nothing(bof_model):
    heats = changed(BLOWS, 4, hot_metal_si_pct=0)
    rows = predict(bof_model, heats)
    seen = Floor(bof_model).play(heats, ("EndTemperature", "EndCarbon"))
    assert_same(seen[::2], rows)
    assert_same(seen[1::2], rows, C, within=0.0001)
    assert [row["reason"] for row in rows if row["reason"]] == ["hot_metal_si_pct is missing"]


def test_with_no_bundle_every_tag_of_the_end_point_is_served_as_bad():
    floor = Floor(None, "bof")
    floor.arrive(BLOWS[0] | {"hot_metal_kg": 170_000, "hot_metal_temperature_c": 1350})
    scores = [f"Endpoint.{q}{s}" for q in ("Temperature", "Carbon") for s in ("HitRate", "Bias")]
    tags = ["EndTemperature", "EndCarbon", "Endpoint.Drift", *scores]
    assert {floor[tag].verdict[:2] for tag in tags} == {(Quality.BAD, Cause.NO_MODEL)}


def test_running_total_takes_its_plan_until_it_passes_it_or_the_blow_ends(bof_model):
    floor = Floor(bof_model)
    floor.arrive(BLOWS[0] | {"planned_oxygen_nm3": 10000})
    planned = floor["EndCarbon"]
    floor.write(phase="blowing", oxygen_nm3=4000)
    assert floor["EndCarbon"].value == planned.value
    assert floor["EndCarbon"].verdict.good
    floor.write(oxygen_nm3=10200)
    assert floor["EndCarbon"].value < 0.85 * planned.value
    floor.arrive(BLOWS[1] | {"planned_oxygen_nm3": 10000})
    floor.write(phase="blowing", oxygen_nm3=9800)
    short = floor["EndCarbon"]
    floor.write(phase="finished")
    assert floor["EndCarbon"].value > 1.15 * short.value


def test_start_is_wider_than_the_end_and_not_good_if_only_the_totals_tell(tmp_path, no_report):
    heats = [
        {name: heat[name] for name in ("heat", "steel_t", "energy_kwh")}
        | {T: round(1500 + heat["energy_kwh"] / 50)}
        for heat in lf_heats(151)
    ]
    train(tmp_path, heats[:150], "lf")
    floor = Floor(tmp_path / "model")
    floor.arrive(heats[150])
    early = floor.end
    floor.work(heats[150])
    assert early.verdict.cause is Cause.NO_SKILL
    assert floor.end.verdict.good
    assert early.high - early.low > 2 * (floor.end.high - floor.end.low)


def test_end_point_follows_the_final_probe_and_then_a_reblow(bof_model):
    floor = Floor(bof_model)
    floor.work(BLOWS[0])
    before = floor.end
    floor.write(**{T: before.value + 8})
    probed = floor.end
    assert before.value + 2 < probed.value == floor["Temperature"].value <= before.value + 8
    assert before.verdict.good
    floor.write(phase="blowing")
    floor.write(oxygen_nm3=BLOWS[0]["oxygen_nm3"] + 400, phase="finished")
    assert floor.end.value > probed.value + 5
    assert not floor.end.verdict.good


def test_heating_after_the_final_probe_is_noticed_without_a_change_of_phase(lf_model):
    floor = Floor(lf_model)
    floor.work(LATER[0])
    floor.probe(LATER[0])
    probed = floor.end
    floor.write(energy_kwh=LATER[0]["energy_kwh"] + 300)
    assert floor.end.value == floor["Temperature"].value
    assert floor.end.value - probed.value == pytest.approx(300 * 0.018, abs=2)


def test_stale_total_makes_the_forecast_bad_until_it_is_back(lf_model):
    floor = Floor(lf_model)
    floor.work(LATER[0])
    floor.send("energy_kwh", None, verdict=bad(Cause.STALE_INPUT, "no link"))
    assert (floor.end.value, floor.end.verdict.cause) == (None, Cause.STALE_INPUT)
    floor.write(energy_kwh=LATER[0]["energy_kwh"])
    assert floor.end.verdict.good


def test_heat_that_arrived_out_of_sight_is_uncertain_and_the_next_is_good(lf_model):
    floor = Floor(lf_model)
    floor.send("heat", None, verdict=bad(Cause.STALE_INPUT, "no link"))
    floor.write(heat="L1", phase="treating", grade="S235")
    assert floor.end.verdict.quality is Quality.UNCERTAIN
    floor.write(steel_t=115, start_temperature_c=1560, energy_kwh=4500, treatment_min=45)
    floor.write(phase="finished")
    assert not floor.end.verdict.good
    floor.write(probe_temperature_c=1590)
    floor.write(probe_temperature_c=1589)
    assert floor.end.verdict.cause is Cause.JOINED_MIDWAY
    floor.write(phase="idle")
    assert floor.play(LATER[:1])[0].verdict.good


def test_restart_in_mid_heat_changes_no_later_forecast(lf_model):
    heats = shifted(LATER, 8)
    floor = Floor(lf_model)
    floor.play(heats[:60])
    floor.work(heats[60])
    floor.restart(lf_model)
    floor.probe(heats[60])
    floor.restart(lf_model)
    assert_same(floor.play(heats[61:]), predict(lf_model, heats)[61:])


@settings(max_examples=4)
@given(place=st.integers(0, 7), first=st.sampled_from(["", 1620]), then=st.sampled_from(["", 1575]))
@pytest.mark.parametrize("restarted", [False, True])
def test_late_corrected_or_voided_result_counts_as_if_right_at_once(
    lf_model, restarted, place, first, then
):
    floor = Floor(lf_model)
    floor.play(changed(LATER, place, **{T: first})[: place + 1])
    sampled = floor.now - 60
    floor.play(LATER[place + 1 : 9])
    if restarted:
        floor.restart(lf_model)
    voided = {"verdict": bad(Cause.BAD_INPUT, "voided")}
    floor.send(T, then or None, sampled, heat=LATER[place]["heat"], **({} if then else voided))
    expected = predict(lf_model, changed(LATER[:12], place, **{T: then}))
    assert_same(floor.play(LATER[9:12]), expected[9:], within=0.05)


def test_sudden_drift_raises_the_flag_and_a_reset_forgets_everything(lf_model):
    floor = Floor(lf_model)
    floor.play(LATER[:20])
    assert floor["Endpoint.Drift"].value is False
    assert floor["Endpoint.TemperatureHitRate"].value >= 95
    seen = floor.play(shifted(LATER[20:26], 40))
    assert floor["Endpoint.Drift"].value is True
    assert "drifted from" in floor["Endpoint.Drift"].verdict.reason
    assert seen[-1].verdict.cause is Cause.DRIFT
    assert floor["Endpoint.TemperatureHitRate"].value < 80
    assert floor["Endpoint.TemperatureBias"].value < -5
    floor.work(LATER[26])
    floor.probe(shifted(LATER, 40)[26])
    floor.reset()
    assert floor["Endpoint.Drift"].value is False
    assert floor["Endpoint.TemperatureBias"].verdict.bad
    floor.write(phase="idle")
    assert_same(floor.play(LATER[27:32]), predict(lf_model, LATER[27:32]))


def test_each_bundle_keeps_what_it_learnt_through_promotion_and_rollback(
    lf_model, tmp_path, no_report
):
    train(tmp_path, shifted(lf_heats(150, seed=2), 40), "lf")
    heats = shifted(LATER, 40)
    floor = Floor(lf_model)
    floor.play(heats[:8])
    floor.work(heats[8])
    floor.restart(tmp_path / "model")
    assert floor.end.verdict.good
    assert floor["Endpoint.Drift"].value is False
    floor.restart(lf_model)
    assert floor["Endpoint.Drift"].value is True
    floor.restart(tmp_path / "model")
    floor.reset()
    floor.restart(lf_model)
    assert floor["Endpoint.Drift"].value is False


def test_with_one_probe_tag_the_last_probe_teaches_as_a_named_one_does(lf_model):
    floor = Floor(lf_model, probes="by_order")
    for heat in LATER[:6]:
        floor.arrive(heat | {"start_temperature_c": ""})
        floor.write(probe_temperature_c=heat["start_temperature_c"])
        floor.work(heat | {"start_temperature_c": ""})
        floor.send("probe_temperature_c", heat[T], floor.now + 1)
        floor.write(phase="idle")
    assert_same(floor.play(LATER[6:7]), predict(lf_model, LATER[:7])[6:])


def test_simulated_model_is_never_good_outside_the_demo(tmp_path, no_report):
    train(tmp_path, lf_heats(150), "rh", "--origin", "simulated")
    (estimate,) = Floor(tmp_path / "model").play(LATER[:1])
    assert estimate.verdict[:2] == (Quality.UNCERTAIN, Cause.SIMULATED_MODEL)
    assert "simulated" in predict(tmp_path / "model", LATER[:1])[0]["reason"]


def test_serving_loads_nothing_that_only_training_needs():
    script = "import sys, meltgate_plugins.bath.predictor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "meltgate_plugins.bath.forecast" in loaded
    assert not {"scipy", "matplotlib", "numba", "meltgate.learning"} & set(loaded)


def test_probe_during_the_stay_is_not_missed_until_taken_and_then_sharpens_the_forecast(
    tmp_path, no_report
):
    heats = [
        heat
        | {
            "probe_temperature_c": round(heat[T]) - 4 + n % 3,
            "planned_energy_kwh": heat["energy_kwh"],
        }
        for n, heat in enumerate(lf_heats(330))
    ]
    train(tmp_path, heats[:300], "lf")
    floor, early, ended = Floor(tmp_path / "model"), [], []
    for heat in heats[300:]:
        unprobed = heat | {"probe_temperature_c": ""}
        floor.arrive(unprobed)
        early.append(floor.end)
        floor.treat(unprobed)
        floor.write(probe_temperature_c=heat["probe_temperature_c"])
        ended.append(floor.end.value)
        floor.probe(heat)
        floor.write(phase="idle")
    results = column(heats[300:], T)
    assert all(each.verdict.good for each in early)
    assert np.abs([each.value for each in early] - results).mean() < 5
    assert np.abs(ended - results).mean() < NOISE_K
    rows = predict(tmp_path / "model", heats[300:])
    assert good(rows).mean() > 0.9
    assert np.abs(errors(rows, heats[300:])).mean() < 0.6 * NOISE_K


def test_with_one_probe_tag_the_forecast_is_good_during_the_treatment_and_scored_blind(lf_model):
    floor, heats = Floor(lf_model, probes="by_order"), LATER[:8]
    unnamed = [heat | {"start_temperature_c": ""} for heat in heats]
    ended = []
    for heat, plain, decided in zip(heats, unnamed, backtest(lf_model, heats), strict=True):
        floor.arrive(plain)
        floor.write(probe_temperature_c=heat["start_temperature_c"])
        assert floor.end.verdict.good
        assert floor.end.value == pytest.approx(float(decided[f"{T}_predicted"]), abs=0.1)
        floor.treat(plain)
        ended.append(floor.end)
        floor.send("probe_temperature_c", heat[T], floor.now + 1)
        floor.write(phase="idle")
    rows = predict(lf_model, heats)
    assert_same(ended, rows, within=0.1)
    bias_k = floor["Endpoint.TemperatureBias"].value
    assert bias_k == pytest.approx(errors(rows, heats).mean(), abs=0.1)


def test_blow_far_past_its_plan_is_not_forecast_as_if_it_had_kept_to_it(bof_model):
    floor = Floor(bof_model)
    floor.arrive(BLOWS[0] | {"planned_oxygen_nm3": 10000})
    planned = floor.end
    floor.write(phase="blowing", oxygen_nm3=11000)
    assert planned.verdict.good
    assert not floor.end.verdict.good or floor.end.value > planned.value + 15
