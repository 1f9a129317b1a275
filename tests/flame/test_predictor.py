"""The predictor in the engine, with the shipped bundle, on simulated blows."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from meltgate.api import (
    GOOD,
    Cause,
    Estimate,
    Frame,
    Kind,
    Output,
    Predictor,
    Quality,
    Reading,
    Reset,
    Site,
    StationSettings,
    bad,
    tick,
    uncertain,
)
from meltgate.bundles import SHIPPED, load_bundle
from meltgate.engine import Engine
from meltgate_plugins.flame.predictor import FlamePredictor
from meltgate_plugins.replay.blow import Known, scans_of
from meltgate_plugins.simulator.flame_blows import simulate_blows

STATIONS = {"BOF1": StationSettings(stage="bof")}
BUNDLE = load_bundle(SHIPPED / "bof-flame")
END = "BOF1.EndTemperature"


class Level2(Predictor):
    """Forecasts whatever it is told to."""

    outputs = (Output(END, "", "°C", follows="BOF1"),)

    def __init__(self, value=1660.0, verdict=GOOD):
        self.value, self.verdict = value, verdict

    def update(self, step):
        heat, value = step.stations["BOF1"].present, self.value
        yield Estimate(END, heat, step.now, value, value - 25, value + 25, self.verdict, "level2")


class Run:
    def __init__(self, bundle=BUNDLE, level2=None, demo=True, **settings):
        self.level2 = level2 or Level2()
        bundles = {("BOF1", "flame"): bundle} if bundle else {}
        site = Site(STATIONS, bundles, upstream={END: Level2.outputs[0]}, demo=demo)
        flame = FlamePredictor(FlamePredictor.Settings(**settings), site)
        self.engine, self.now = Engine(STATIONS, {"level2": self.level2, "flame": flame}), -1.0

    def play(self, blow, until=np.inf):
        for scan in blow.scans():
            if self.now < scan[0].time <= until:
                self.engine.step(scan)
        self.now = until
        return self

    def send(self, signal, value, kind=Kind.LEVEL, **fields):
        reading = Reading("BOF1", signal, value, self.now, kind)._replace(**fields)
        self.engine.step([tick(self.now), reading])
        return self

    def __getitem__(self, name):
        return self.engine.estimates[f"BOF1.{name}"]


def time_of(blow, signal, value=None):
    return next(at for at, r in blow.readings if r.signal == signal and value in (None, r.value))


def changed(blow, signal, change):
    """With `change` applied to the signal's values, or without the signal if it is None."""
    readings = [
        Known(at, r._replace(value=change(r.value)) if r.signal == signal else r)
        for at, r in blow.readings
        if change or r.signal != signal
    ]
    return replace(blow, readings=readings)


def truth(blow, name, time):
    return np.interp(time, blow.times, blow.truth[name])


def width(estimate):
    return estimate.high - estimate.low


@pytest.fixture(scope="module")
def blow(blows):
    """An ordinary one: a sublance probe, a clear view throughout, and no reblow."""

    def ordinary(blow):
        light = blow.counts[len(blow.times) // 3 :, 1500]
        error_k = blow.labels["temperature_c"] - blow.truth["temperature_c"]
        sound = np.isfinite(error_k).sum() == 2 and np.nanmax(np.abs(error_k)) < 8
        return sound and light.min() > 1200 and np.diff(blow.times).max() < 3

    return next(filter(ordinary, blows))


@pytest.fixture(scope="module")
def late(blow):
    return blow.times[-40]


def test_with_no_bundle_level_2s_forecast_passes_through_unchanged(blow, late):
    doubt = uncertain(Cause.DRIFT, "it drifts")
    run = Run(None, Level2(verdict=doubt)).play(blow, late)
    assert run["EndTemperature"] == run.engine.latest["level2"][END]
    assert (run["EndTemperature"].value, run["EndTemperature"].verdict) == (1660, doubt)
    assert run["Temperature"].verdict.cause is Cause.NO_MODEL
    assert run["Flame.Health"].value == "clear"


def test_serving_our_method_imports_nothing_that_only_training_or_beads_needs():
    script = """
import sys
from meltgate.api import Site, StationSettings
from meltgate.bundles import SHIPPED, load_bundle
from meltgate_plugins.flame.predictor import FlamePredictor
bundles = {("BOF1", "flame"): load_bundle(SHIPPED / "bof-flame")}
FlamePredictor(FlamePredictor.Settings(), Site({"BOF1": StationSettings(stage="bof")}, bundles))
print(*{"numba", "scipy", "matplotlib", "meltgate.learning"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_intervals_hold_the_true_bath_and_the_true_end_on_unseen_heats(blows):
    run, held = Run(), []
    for blow in blows[:8]:
        stop = time_of(blow, "phase", "finished")
        for time in blow.times[blow.times < stop][-90::15]:
            run.level2.verdict = bad(Cause.NO_MODEL, "none")
            run.play(blow, time)
            for word, name in ("Temperature", "temperature_c"), ("Carbon", "carbon_pct"):
                for tag, at in (word, time), (f"End{word}", stop):
                    if run[tag].verdict.good:
                        held.append(run[tag].low <= truth(blow, name, at) <= run[tag].high)
        run.play(blow, time_of(blow, "phase", "idle"))
    assert len(held) > 130
    assert np.mean(held) > 0.85


def test_intervals_hold_the_bath_at_the_stop_of_blows_that_had_no_sublance(monkeypatch):
    monkeypatch.setattr("meltgate_plugins.simulator.blowing._SHARE_SUBLANCE", 0)
    held = []
    for blow in simulate_blows(20, seed=8, frame_rate_hz=0.25):
        stop = blow.times[np.argmax(np.diff(blow.times, append=np.inf) > 5)]
        estimate = Run().play(blow, stop)["Temperature"]
        if estimate.verdict.good:
            held.append(estimate.low <= truth(blow, "temperature_c", stop) <= estimate.high)
    assert len(held) >= 15
    assert np.mean(held) >= 0.8


def test_a_sublance_that_is_not_yet_due_widens_nothing_and_a_reblow_does(blow, late):
    def relative_width(estimate):
        return width(estimate) / estimate.value

    early = blow.times[len(blow.times) // 2]
    sds = BUNDLE.card.details["outputs"]["both_temperature_c"]["sds"]
    assert width(Run().play(blow, early)["Temperature"]) <= 2 * 1.645 * max(sds)
    run = Run().play(blow, late)
    first = relative_width(run["Flame.Carbon"])
    run.send("phase", "finished").send("phase", "blowing")
    again = relative_width(run.play(blow, late + 2)["Flame.Carbon"])
    assert again == pytest.approx(1.3 * first, rel=0.05)


def test_neither_exposure_nor_brightness_moves_the_flames_estimate(blow, late):
    exposure = np.where(np.arange(len(blow.times)) % 7 < 3, 0.5, 2).astype(np.float32)
    other = replace(
        blow, counts=0.6 * blow.counts * exposure[:, None], exposures_s=blow.exposures_s * exposure
    )
    plain, varied = Run().play(blow, late), Run().play(other, late)
    assert varied["Flame.Temperature"].value == pytest.approx(
        plain["Flame.Temperature"].value, abs=0.05
    )
    assert varied["Flame.Brightness"].value == pytest.approx(0.6 * plain["Flame.Brightness"].value)


def spoilt(blow, fault, start):
    counts, saturated = blow.counts.copy(), blow.saturated.copy()
    if fault == "no frames":
        return only(blow, slice(start))
    if fault == "fouled":
        counts *= 0.05
    elif fault == "saturated":
        saturated[start:] = True
    elif fault == "dark":
        counts[start:] = np.random.default_rng(0).normal(0, 10, counts[start:].shape)
    elif fault == "hidden":
        counts[start:] *= 0.01
    elif fault == "frozen":
        counts[start:] = counts[start]
    return replace(blow, counts=counts, saturated=saturated)


@pytest.mark.parametrize("fault", ["no frames", "dark", "hidden", "saturated", "frozen", "fouled"])
def test_a_flame_that_cannot_be_read_falls_back_to_level_2_and_says_so(blow, late, fault):
    run = Run().play(spoilt(blow, fault, -60), late)
    assert (run["Flame.Health"].value, run["Flame.Fault"].value) == (fault, True)
    assert run["Flame.Carbon"].verdict[:2] == (Quality.BAD, Cause.NO_FLAME)
    assert run["Temperature"].verdict[:2] == (Quality.UNCERTAIN, Cause.NO_FLAME)
    assert run["Temperature"].value == pytest.approx(truth(blow, "temperature_c", late), abs=20)
    assert run["EndTemperature"].value == 1660
    if fault == "no frames":
        assert run["EndTemperature"].verdict[:2] == (Quality.UNCERTAIN, Cause.STALE_INPUT)
    else:
        assert run["EndTemperature"].verdict.good
        assert run["EndTemperature"].verdict.reason.startswith("Level 2 alone: ")


def only(blow, kept):
    rows = ("times", "counts", "exposures_s", "saturated")
    return replace(blow, **{name: getattr(blow, name)[kept] for name in rows})


def test_once_frames_are_lost_nothing_of_that_blow_is_good_though_they_come_back(blow, late):
    tags = "Temperature", "Carbon", "Flame.Temperature", "EndTemperature", "EndCarbon"
    whole = Run().play(blow, late)
    unplugged = Run().play(only(blow, np.abs(blow.times - late + 100) > 5), late)
    assert unplugged["Flame.Health"].value == "clear"
    for tag in tags:
        assert whole[tag].verdict.good
        assert unplugged[tag].verdict[:2] == (Quality.UNCERTAIN, Cause.STALE_INPUT)


def test_a_pause_that_was_let_pass_does_not_excuse_a_longer_one(blow, late):
    paused = np.arange(len(blow.times)) != 200
    assert Run().play(only(blow, paused), late)["Temperature"].verdict.good
    paused[300:303] = False
    assert Run().play(only(blow, paused), late)["Temperature"].verdict.cause is Cause.STALE_INPUT


def test_frames_that_are_always_far_apart_are_not_taken_for_lost(blow):
    sparse = only(blow, slice(None, None, 3))
    assert Run().play(sparse, sparse.times[-5])["Temperature"].verdict.good


def test_a_lamp_in_place_of_the_flame_is_never_good(blow, late):
    lamp = blow.counts[:, 1500:1501] * np.linspace(0, 1, 2048, dtype=np.float32) ** 2
    run = Run().play(replace(blow, counts=lamp), late)
    assert run["Flame.Temperature"].verdict.cause is Cause.OUTSIDE_TRAINING
    assert not run["Temperature"].verdict.good


def test_frames_of_the_wrong_wavelengths_or_with_nan_give_no_estimate(blow, late):
    ultraviolet = Run().play(replace(blow, wavelengths_nm=blow.wavelengths_nm - 200), late)
    assert ultraviolet["Flame.Health"].value == "wrong wavelengths"
    counts = blow.counts.copy()
    counts[-50:-30] = np.nan
    run = Run().play(replace(blow, counts=counts), late)
    assert run["Flame.Temperature"].verdict.bad
    assert run.play(blow, blow.times[-20])["Flame.Temperature"].verdict.good


def test_a_sublance_probe_narrows_the_bath_but_leaves_the_flames_own_tag(blow, late):
    probed = Run().play(blow, late)
    unprobed = Run().play(changed(blow, "probe_temperature_c", None), late)
    assert probed["Temperature"].verdict.good
    assert width(probed["Temperature"]) < 0.7 * width(unprobed["Temperature"])
    assert probed["Flame.Temperature"] == unprobed["Flame.Temperature"]


def test_a_probe_that_contradicts_the_flame_spoils_all_that_rests_on_it_until_voided(blow, late):
    run = Run(advice=True).play(changed(blow, "probe_temperature_c", lambda c: c - 90), late)
    for tag in "Temperature", "EndTemperature", "OxygenToTemperature":
        assert not run[tag].verdict.good
    assert run["Temperature"].low < truth(blow, "temperature_c", late) < run["Temperature"].high
    taken = next(r.time for _, r in blow.readings if r.signal == "probe_temperature_c")
    void = bad(Cause.BAD_INPUT, "a false dip")
    run.send("probe_temperature_c", None, Kind.EVENT, time=taken, heat=blow.heat, verdict=void)
    assert run["Temperature"].verdict.good


def test_stale_oxygen_leaves_the_flame_alone_and_withholds_advice(blow, late):
    run = Run(advice=True).play(blow, late)
    assert run["OxygenToCarbon"].verdict.good
    run.send("oxygen_nm3", None, Kind.TOTAL, verdict=bad(Cause.STALE_INPUT, "it is stale"))
    assert run["Carbon"].verdict[:2] == (Quality.UNCERTAIN, Cause.STALE_INPUT)
    assert run["Carbon"].value == pytest.approx(run["Flame.Carbon"].value)
    assert run["OxygenToCarbon"].verdict.bad


def test_a_bad_phase_makes_the_bath_bad(blow, late):
    run = Run().play(blow, late).send("phase", None, verdict=bad(Cause.BAD_INPUT, "broken"))
    assert run["Temperature"].verdict.bad


def joined_at(blow, frame):
    """As a gateway sees it that starts then: each signal's latest value at once, then the rest."""
    start = blow.times[frame] - 0.5
    latest = {r.signal: r._replace(time=start) for at, r in blow.readings if at <= start}
    readings = [Known(start, r) for r in latest.values()] + [
        k for k in blow.readings if k.at > start
    ]
    rows = {n: getattr(blow, n)[frame:] for n in ("times", "counts", "exposures_s", "saturated")}
    return replace(blow, readings=readings, joined=True, **rows)


def test_a_blow_joined_midway_is_uncertain_until_its_clock_and_its_flame_are_known(blow, late):
    joined = joined_at(blow, 200)
    run = Run().play(joined, blow.times[220])
    assert run["Carbon"].verdict.cause is Cause.JOINED_MIDWAY
    bath = run.play(joined, late)["Temperature"]
    assert bath.verdict.good
    assert bath.value == pytest.approx(truth(blow, "temperature_c", late), abs=15)
    unclocked = Run().play(changed(joined, "blow_s", None), late)
    assert unclocked["Carbon"].verdict.cause is Cause.JOINED_MIDWAY


def test_a_probe_from_before_the_blow_was_joined_is_not_taken_for_a_fresh_one(blow):
    joined = joined_at(blow, -30)
    unprobed = changed(joined, "probe_temperature_c", None)
    found = [Run().play(each, blow.times[-20])["Temperature"] for each in (joined, unprobed)]
    assert found[0] == found[1]


def test_early_in_the_blow_the_end_forecast_is_level_2s_however_doubtful(blow):
    run = Run(level2=Level2(verdict=uncertain(Cause.DRIFT, ""))).play(blow, blow.times[100])
    assert run["EndTemperature"] == run.engine.latest["level2"][END]


def test_a_simulated_model_is_uncertain_outside_the_demo_and_leaves_level_2_alone(blow, late):
    run = Run(demo=False).play(blow, late)
    assert run["Temperature"].verdict.cause is Cause.SIMULATED_MODEL
    assert run["EndTemperature"] == run.engine.latest["level2"][END]


def test_the_end_forecast_blends_both_models_and_inherits_level_2s_bad_inputs(blow, late):
    own = Run(level2=Level2(verdict=bad(Cause.NO_MODEL, ""))).play(blow, late)["EndTemperature"]
    close = Level2(own.value + 10)
    run = Run(level2=close).play(blow, late)
    assert own.value <= run["EndTemperature"].value < own.value + 5
    assert run["EndTemperature"].model == f"level2+{BUNDLE.id}"
    close.verdict = bad(Cause.STALE_INPUT, "scrap_kg is stale")
    assert run.send("lime_kg", 9000.0)["EndTemperature"].verdict == close.verdict


def test_the_end_forecast_never_sees_the_final_probe_and_then_stands(blow):
    measured = time_of(blow, "end_temperature_c")
    run = Run().play(blow, measured)
    hotter = Run().play(changed(blow, "end_temperature_c", lambda c: c + 15), measured)
    frozen = run["EndTemperature"].value
    assert hotter["EndTemperature"].value == frozen
    assert hotter["Temperature"].value > run["Temperature"].value + 5
    run.level2.value = 1500.0
    run.play(blow, time_of(blow, "phase", "tapping"))
    assert run["EndTemperature"].value == frozen
    assert run["Temperature"].verdict.cause is Cause.WRONG_PHASE


def test_blowing_the_advised_oxygen_meets_the_aim(blow, late):
    oxygen_nm3, then = blow.signal("oxygen_nm3"), -15
    run = Run(advice=True).play(blow, late)
    for word, name in ("Carbon", "carbon_pct"), ("Temperature", "temperature_c"):
        advice = run.send(f"aim_{name}", float(blow.truth[name][then]))[f"OxygenTo{word}"]
        assert advice.verdict.good
        assert advice.low <= oxygen_nm3[then] - oxygen_nm3[-40] <= advice.high < advice.low + 600


def test_advice_is_uncertain_until_enabled_and_while_the_end_is_far_off(blow, late):
    assert Run().play(blow, late)["OxygenToCarbon"].verdict.cause is Cause.NOT_ENABLED
    midway = Run(advice=True).play(blow, blow.times[len(blow.times) // 2])["OxygenToCarbon"]
    assert midway.verdict.cause is Cause.OUTSIDE_TRAINING


def test_advice_says_stop_only_when_it_is_sure_that_a_real_aim_is_met(blow, late):
    run = Run(advice=True).play(blow, late)
    stop = run.send("aim_carbon_pct", 0.9)["OxygenToCarbon"]
    assert (stop.value, stop.verdict) == (0, GOOD)
    for aim, cause in (0.0, Cause.NO_AIM), (6.0, Cause.IMPLAUSIBLE), (0.011, Cause.UNREACHABLE):
        refused = run.send("aim_carbon_pct", aim)["OxygenToCarbon"]
        assert (refused.value, refused.verdict.cause) == (None, cause)
    blind = Run(advice=True).play(spoilt(blow, "dark", -60), late).send("aim_carbon_pct", 0.9)
    assert blind["OxygenToCarbon"].value is None


def test_extra_ticks_change_no_estimate(blow, late):
    plain, ticking, last = Run().play(blow, late), Run(), None
    for scan in blow.scans():
        if scan[0].time <= late:
            if last is not None:
                ticking.engine.step([tick((last + scan[0].time) / 2)])
            ticking.engine.step(scan)
            last = scan[0].time
    assert dict(ticking.engine.estimates) == dict(plain.engine.estimates)


@pytest.mark.parametrize("after_s", [0, 85])
def test_a_restored_predictor_carries_on_as_if_it_had_never_stopped(blow, late, after_s):
    whole, resumed = Run().play(blow, late + after_s), Run()
    resumed.engine.restore(json.loads(json.dumps(whole.engine.save(), allow_nan=False)))
    resumed.now, until = whole.now, late + after_s + 30
    for run in whole, resumed:
        run.play(blow, until).engine.step([tick(until)])
    for tag in "Temperature", "Carbon", "Flame.Carbon", "EndTemperature", "EndCarbon":
        assert whole[tag].value is not None
        assert resumed[tag] == whole[tag]


def test_probes_that_keep_reading_high_move_later_heats_within_a_bound_and_raise_drift(blows):
    def after_learning(offset_k):
        run, heats = Run(), blows[:6]
        for signal in "probe_temperature_c", "end_temperature_c":
            heats = [changed(heat, signal, lambda c: c + offset_k) for heat in heats]
        for scan in scans_of([*heats, blows[6]]):
            run.engine.step(scan)
            if isinstance(scan[-1], Frame) and scan[-1].time == blows[6].times[300]:
                return run
        raise AssertionError

    plain, biased = after_learning(0), after_learning(80)
    unlearnt = Run().play(blows[6], blows[6].times[300])["Flame.Temperature"]
    assert plain["Flame.Temperature"].verdict.good
    assert biased["Flame.Temperature"].verdict.cause is Cause.DRIFT
    assert 5 < biased["Flame.Temperature"].value - unlearnt.value < 25
    biased.engine.step([tick(biased.engine.shop.now)], [Reset("BOF1")])
    assert biased["Flame.Temperature"].value == pytest.approx(unlearnt.value)
