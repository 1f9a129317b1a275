"""The flame as the bath's sensor, with the shipped bundles, on simulated blows."""

import json
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pytest

from bath.by_hand import width
from meltgate.api import (
    GOOD,
    Cause,
    Kind,
    Quality,
    Reading,
    Reset,
    Site,
    StationSettings,
    bad,
    tick,
)
from meltgate.bundles import SHIPPED, Bundle, load_bundle
from meltgate.engine import Engine
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.replay.blow import Known, scans_of
from meltgate_plugins.simulator.flame_blows import simulate_blows

STATIONS = {"BOF1": StationSettings(stage="bof")}
BUNDLE = load_bundle(SHIPPED / "bof-flame")
BATH = load_bundle(SHIPPED / "bof-bath")
EITHER = pytest.mark.parametrize("bath", [None, BATH], ids=["flame alone", "with a bath bundle"])


def batched(scans):
    """Up to a minute of them at a time, to keep the runs short. Each event ends a batch."""
    batch = []
    for scan in scans:
        batch += scan
        events = (r for r in scan if isinstance(r, Reading) and r.kind is not Kind.TOTAL)
        if scan[0].time > batch[0].time + 60 or any("offgas" not in r.signal for r in events):
            yield batch
            batch = []
    if batch:
        yield batch


class Run:
    def __init__(self, bundle=BUNDLE, bath=None, demo=True, **flame):
        bundles = {("BOF1", each.card.kind): each for each in (bundle, bath) if each}
        settings = BathSettings(flame=flame, ladle={"ladles": []})
        predictor = BathPredictor(settings, Site(STATIONS, bundles, demo=demo))
        self.engine, self.now = Engine(STATIONS, {"bath": predictor}), -1.0

    def play(self, blow, until=np.inf):
        for scan in batched(s for s in blow.scans() if self.now < s[0].time <= until):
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


@pytest.fixture(scope="module")
def blows():
    """Simulated heats that no shipped model has seen, with a frame every two seconds."""
    return list(simulate_blows(8, seed=7, frame_rate_hz=0.5))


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


def test_intervals_hold_the_bath_at_the_stop_of_blows_that_had_no_sublance(monkeypatch):
    monkeypatch.setattr("meltgate_plugins.simulator.blowing._SHARE_SUBLANCE", 0)
    held = []
    for blow in simulate_blows(14, seed=8, frame_rate_hz=0.25):
        stop = blow.times[np.argmax(np.diff(blow.times, append=np.inf) > 5)]
        estimate = Run().play(blow, stop)["Temperature"]
        if estimate.verdict.good:
            held.append(estimate.low <= truth(blow, "temperature_c", stop) <= estimate.high)
    assert len(held) >= 10
    assert np.mean(held) >= 0.75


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
    cause = Cause.STALE_INPUT if fault == "no frames" else Cause.NO_FLAME
    assert run["Temperature"].verdict[:2] == (Quality.UNCERTAIN, cause)
    assert run["Temperature"].value == pytest.approx(truth(blow, "temperature_c", late), abs=20)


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


@EITHER
def test_blowing_the_advised_oxygen_meets_the_aim(blow, late, bath):
    oxygen_nm3, then = blow.signal("oxygen_nm3"), -15
    run = Run(bath=bath, advice=True).play(blow, late)
    for word, name in ("Carbon", "carbon_pct"), ("Temperature", "temperature_c"):
        advice = run.send(f"aim_{name}", float(blow.truth[name][then]))[f"OxygenTo{word}"]
        assert advice.verdict.good
        assert advice.low <= oxygen_nm3[then] - oxygen_nm3[-40] <= advice.high < advice.low + 700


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
    plain, ticking = (Run().play(blow, late - 100) for _ in range(2))
    for scan in blow.scans():
        if ticking.now < scan[0].time <= late:
            ticking.engine.step([tick((ticking.now + scan[0].time) / 2)])
            for run in (plain, ticking):
                run.engine.step(scan)
            ticking.now = scan[0].time
    assert dict(ticking.engine.estimates) == dict(plain.engine.estimates)


@EITHER
@pytest.mark.parametrize("after_s", [0, 85])
def test_a_restored_predictor_carries_on_as_if_it_had_never_stopped(blow, late, after_s, bath):
    whole, resumed = Run(bath=bath).play(blow, late + after_s), Run(bath=bath)
    resumed.engine.restore(json.loads(json.dumps(whole.engine.save(), allow_nan=False)))
    resumed.now, until = whole.now, late + after_s + 30
    for run in whole, resumed:
        run.play(blow, until).engine.step([tick(until)])
    for tag in "Temperature", "Carbon", "Flame.Carbon", "EndTemperature", "EndCarbon":
        assert whole[tag].value is not None
        assert resumed[tag] == whole[tag]


@pytest.mark.slow
def test_probes_that_keep_reading_high_move_later_heats_within_a_bound_and_raise_drift(blows):
    def after_learning(offset_k):
        run, heats = Run(), blows[:6]
        for signal in "probe_temperature_c", "end_temperature_c":
            heats = [changed(heat, signal, lambda c: c + offset_k) for heat in heats]
        scans = scans_of([*heats, blows[6]])
        for scan in batched(takewhile(lambda scan: scan[0].time <= blows[6].times[300], scans)):
            run.engine.step(scan)
        return run

    plain, biased = after_learning(0), after_learning(80)
    unlearnt = Run().play(blows[6], blows[6].times[300])["Flame.Temperature"]
    assert plain["Flame.Temperature"].verdict.good
    assert biased["Flame.Temperature"].verdict.cause is Cause.DRIFT
    assert 5 < biased["Flame.Temperature"].value - unlearnt.value < 25
    biased.engine.step([tick(biased.engine.shop.now)], [Reset("BOF1")])
    assert biased["Flame.Temperature"].value == pytest.approx(unlearnt.value)


def test_with_no_flame_bundle_frames_change_nothing_but_the_health_tag(blow, late):
    run, unwatched = (Run(None, BATH).play(each, late) for each in (blow, only(blow, slice(0))))
    for each in (run, unwatched):
        each.send("grade", "S355")
    assert run["EndTemperature"] == unwatched["EndTemperature"]
    assert run["Flame.Temperature"].verdict.cause is Cause.NO_MODEL
    assert (run["Flame.Health"].value, unwatched["Flame.Health"].value) == ("clear", "no frames")


@EITHER
def test_intervals_hold_the_true_bath_and_the_true_end_on_unseen_heats(blows, bath):
    run, held = Run(bath=bath), []
    for blow in blows[:6]:
        stop = time_of(blow, "phase", "finished")
        for time in blow.times[blow.times < stop][-90::15]:
            run.play(blow, time)
            for word, name in ("Temperature", "temperature_c"), ("Carbon", "carbon_pct"):
                for tag, at in (word, time), (f"End{word}", stop):
                    if run[tag].verdict.good:
                        held.append(run[tag].low <= truth(blow, name, at) <= run[tag].high)
        run.play(blow, time_of(blow, "phase", "idle"))
    assert len(held) > 100
    assert np.mean(held) > 0.8


@pytest.mark.parametrize("fault", ["no frames", "dark", "saturated", "frozen", "fouled"])
def test_with_a_bath_bundle_a_lost_flame_only_widens_the_interval(blow, late, fault):
    unprobed = changed(changed(blow, "probe_temperature_c", None), "probe_carbon_pct", None)
    seen, lost, never = (
        Run(bundle, BATH, advice=True).play(each, late).send("grade", "S355")
        for bundle, each in (
            (BUNDLE, unprobed),
            (BUNDLE, spoilt(unprobed, fault, -60)),
            (None, only(unprobed, slice(0))),
        )
    )
    assert lost["Flame.Fault"].value is True
    for tag in ("Temperature", "Carbon", "EndTemperature", "OxygenToCarbon"):
        assert (seen[tag].verdict, lost[tag].verdict) == (GOOD, GOOD), tag
        assert lost[tag].value == pytest.approx(never[tag].value), tag
    for tag in ("Temperature", "OxygenToCarbon"):
        assert width(lost[tag]) > width(seen[tag])


@pytest.mark.parametrize("bundle", [None, BUNDLE], ids=["no flame", "flame"])
def test_with_a_bath_bundle_a_lost_offgas_only_widens_the_interval(blow, bundle):
    run = Run(bundle, BATH).play(changed(blow, "probe_carbon_pct", None), blow.times[-8])
    before = run.send("grade", "S355")["Carbon"]
    for gas in ("offgas_co_pct", "offgas_co2_pct"):
        run.send(gas, None, verdict=bad(Cause.STALE_INPUT, f"{gas} is stale"))
    after = run["Carbon"]
    assert (before.verdict, after.verdict, run["Temperature"].verdict) == (GOOD, GOOD, GOOD)
    assert np.log(after.high / after.low) > 0.99 * np.log(before.high / before.low)
    assert after[3:6] != before[3:6]


def test_a_simulated_flame_is_uncertain_outside_the_demo_and_leaves_a_plants_model_alone(
    blow, late
):
    own = Bundle.of(BATH.card.model_copy(update={"origin": "plant"}), BATH.networks)
    assert Run(demo=False).play(blow, late)["Temperature"].verdict.cause is Cause.SIMULATED_MODEL
    with_flame, without = (
        Run(bundle, own, demo=False).play(blow, late).send("grade", "S355")
        for bundle in (BUNDLE, None)
    )
    assert with_flame["Flame.Temperature"].verdict.cause is Cause.SIMULATED_MODEL
    for tag in ("Temperature", "EndTemperature"):
        assert with_flame[tag][3:7] == without[tag][3:7]
        assert with_flame[tag].verdict.good


@EITHER
def test_after_the_final_probe_the_end_is_the_bath_and_a_reblow_moves_both(blow, bath):
    measured = time_of(blow, "end_temperature_c")
    run = Run(bath=bath).play(blow, measured)
    hotter = Run(bath=bath).play(changed(blow, "end_temperature_c", lambda c: c + 10), measured)
    ended = run["EndTemperature"]
    assert (ended.value, ended.verdict) == (run["Temperature"].value, GOOD)
    assert hotter["EndTemperature"].value > ended.value + 4
    run.send("phase", "blowing").now += 40
    run.send("oxygen_nm3", blow.signal("oxygen_nm3")[-1] + 450, Kind.TOTAL)
    assert run["EndTemperature"].value > ended.value + 10
    assert run["EndTemperature"].value >= run["Temperature"].value - 0.01


@EITHER
def test_a_flame_does_not_excuse_a_stale_charge(blow, late, bath):
    run = Run(bath=bath).play(blow, late)
    run.send("coolant_kg", None, Kind.TOTAL, verdict=bad(Cause.STALE_INPUT, "it is stale"))
    assert run["EndTemperature"].verdict.cause is Cause.STALE_INPUT
