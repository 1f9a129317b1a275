import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endpoint.made_up import C, T, bof_heats, changed, lf_heats, predict, shifted, train
from endpoint.shop_floor import Floor
from meltgate.api import Cause, Quality, bad

LATER = lf_heats(70, seed=1, first=500)
BLOWS = bof_heats(30, seed=1, first=5000)


def assert_same(estimates, rows, target=T, within=0.01):
    for estimate, row in zip(estimates, rows, strict=True):
        written = [float(row[f"{target}_{part}"]) for part in ("predicted", "low", "high")]
        assert [estimate.value, estimate.low, estimate.high] == pytest.approx(written, abs=within)
        assert (estimate.heat, str(estimate.verdict.quality)) == (row["heat"], row["quality"])


def figures(estimates):
    return [(each.value, each.low, each.high, each.verdict) for each in estimates]


def test_tag_equals_predict_through_gaps_dips_new_grades_and_drift(lf_model):
    heats = LATER[:55] + shifted(LATER[55:], 40)
    heats = changed(heats, 3, start_temperature_c="")
    heats = changed(heats, 6, grade="X70")
    heats = changed(heats, 9, **{T: ""})
    heats = changed(heats, 12, **{T: 1480})
    heats = changed(heats, 15, energy_kwh=20000)
    rows = predict(lf_model, heats)
    assert_same(Floor(lf_model).play(heats), rows)
    assert [n for n, row in enumerate(rows[:55]) if row["quality"] != "good"] == [3, 15, 16]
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


def test_with_no_bundle_every_tag_is_served_as_bad():
    floor = Floor(None, "bof")
    floor.arrive(BLOWS[0])
    assert len(floor.engine.outputs) == 7
    assert {floor.engine.estimates[tag].verdict.cause for tag in floor.engine.outputs} == {
        Cause.NO_MODEL
    }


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


def test_forecast_freezes_before_the_final_probe_and_is_not_good_through_a_reblow(bof_model):
    floor = Floor(bof_model)
    floor.work(BLOWS[0])
    before = floor.end
    floor.write(**{T: 1600})
    assert figures([floor.end]) == figures([before])
    assert before.verdict.good
    floor.write(phase="blowing")
    assert floor.end.verdict.cause is Cause.WRONG_PHASE
    floor.write(oxygen_nm3=BLOWS[0]["oxygen_nm3"] + 400, phase="finished")
    assert (floor.end.value, floor.end.verdict.cause) == (before.value, Cause.WRONG_PHASE)


def test_heating_after_the_final_probe_is_noticed_without_a_change_of_phase(lf_model):
    floor = Floor(lf_model)
    floor.work(LATER[0])
    floor.probe(LATER[0])
    floor.write(energy_kwh=LATER[0]["energy_kwh"] + 300)
    assert floor.end.verdict.cause is Cause.WRONG_PHASE


def test_stale_total_makes_the_forecast_bad_until_it_is_back(lf_model):
    floor = Floor(lf_model)
    floor.work(LATER[0])
    floor.send("energy_kwh", None, verdict=bad(Cause.STALE_INPUT, "no link"))
    assert (floor.end.value, floor.end.verdict.cause) == (None, Cause.STALE_INPUT)
    floor.write(energy_kwh=LATER[0]["energy_kwh"])
    assert floor.end.verdict.good


def test_heat_joined_midway_is_uncertain_until_its_totals_are_known(lf_model):
    floor = Floor(lf_model)
    floor.send("heat", None, verdict=bad(Cause.STALE_INPUT, "no link"))
    floor.write(heat="L1", phase="treating", grade="S235")
    assert floor.end.verdict.cause is Cause.JOINED_MIDWAY
    floor.write(steel_t=115, start_temperature_c=1560, energy_kwh=4500, treatment_min=45)
    floor.write(phase="finished")
    assert floor.end.verdict.good


def test_restart_in_mid_heat_changes_no_later_forecast(lf_model):
    heats = shifted(LATER, 8)
    floor = Floor(lf_model)
    floor.play(heats[:60])
    floor.work(heats[60])
    floor.restart(lf_model)
    floor.probe(heats[60])
    floor.restart(lf_model)
    assert_same(floor.play(heats[61:]), predict(lf_model, heats)[61:])


@settings(max_examples=8)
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
    assert_same(floor.play(LATER[9:12]), expected[9:])


def test_sudden_drift_raises_the_flag_and_a_reset_forgets_everything(lf_model):
    floor = Floor(lf_model)
    floor.play(LATER[:20])
    assert floor["Endpoint.Drift"].value is False
    assert floor["Endpoint.TemperatureHitRate"].value >= 95
    seen = floor.play(shifted(LATER[20:26], 40))
    assert floor["Endpoint.Drift"].value is True
    assert "temperature has drifted" in floor["Endpoint.Drift"].verdict.reason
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
        floor.write(probe_temperature_c=heat[T])
        floor.write(phase="idle")
    assert_same(floor.play(LATER[6:7]), predict(lf_model, LATER[:7])[6:])


def test_simulated_model_is_never_good_outside_the_demo(tmp_path, no_report):
    train(tmp_path, lf_heats(150), "rh", "--origin", "simulated")
    (estimate,) = Floor(tmp_path / "model").play(LATER[:1])
    assert estimate.verdict[:2] == (Quality.UNCERTAIN, Cause.SIMULATED_MODEL)
    assert "simulated" in predict(tmp_path / "model", LATER[:1])[0]["reason"]


def test_serving_loads_nothing_that_only_training_needs():
    script = "import sys, meltgate_plugins.endpoint.predictor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "meltgate_plugins.endpoint.forecaster" in loaded
    assert not {"scipy", "matplotlib", "numba", "meltgate.learning"} & set(loaded)


def test_a_probe_is_inferred_until_taken_and_trusted_only_if_surely_the_last(tmp_path, no_report):
    heats = [
        heat
        | {
            "probe_temperature_c": round(heat[T]) - 4 + n % 3,
            "planned_energy_kwh": heat["energy_kwh"],
        }
        for n, heat in enumerate(lf_heats(330))
    ]
    train(tmp_path, heats[:300], "lf")
    floor, missed = Floor(tmp_path / "model"), []
    for heat in heats[300:]:
        floor.arrive(heat | {"probe_temperature_c": ""})
        early = floor.end
        floor.write(probe_temperature_c=heat["start_temperature_c"])
        assert floor.end.value == early.value
        assert early.verdict.good
        missed.append(abs(early.value - heat[T]))
        floor.play([heat])
    assert sum(missed) / len(missed) < 5

    floor.work(heats[0] | {"heat": "unseen"})
    assert floor.end.verdict.good
    floor.send("heat", None, verdict=bad(Cause.STALE_INPUT, "no link"))
    floor.write(heat="unseen")
    assert "a later probe_temperature_c may have gone unseen" in floor.end.verdict.reason
    floor.write(probe_temperature_c=heats[0]["probe_temperature_c"] - 1)
    assert floor.end.verdict.good
