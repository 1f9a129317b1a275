"""The live tag, driven through the engine."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.furnace import ENERGY_PER_MIN, K_PER_ENERGY, LOSS_K_PER_MIN, PROBE, Panel
from meltgate.api import Cause, Quality, Reset, Site, UserError, bad, uncertain
from meltgate.bundles import Bundle
from meltgate.testing import SHOP
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings

STALE = bad(Cause.STALE_INPUT, "the source is lost")


def doubt(estimate):
    return estimate.verdict.quality, estimate.verdict.cause


@pytest.fixture(scope="module")
def bundle(furnace_bundle):
    return furnace_bundle


def altered(bundle, **card):
    return Bundle.of(bundle.card.model_copy(update=card), bundle.networks)


def test_with_no_model_the_textbook_serves_from_the_entry_probe_as_uncertain():
    panel = Panel(tags=("energy_kwh",)).arrive(probe_c=None)
    assert panel.at(1).verdict.bad
    entry = panel.write(2, start_temperature_c=1531)
    assert entry.value == pytest.approx(1531, abs=0.5)
    assert doubt(entry) == (Quality.UNCERTAIN, Cause.UNFITTED_MODEL)
    cooled = panel.at(12).value
    assert 1531 - 20 < cooled < 1531 - 5
    assert panel.write(12, energy_kwh=2000).value - cooled == pytest.approx(3.2 * 2000 / 200)


def test_the_textbook_goes_by_arc_time_if_the_unit_of_energy_is_unknown():
    panel = Panel().arrive()
    lit = panel.write(3, arc_on=1)
    assert 10 < panel.write(8, arc_on=0, arc_energy=1.25).value - lit.value < 25


def test_before_the_first_probe_a_model_gives_a_wide_uncertain_value(bundle):
    estimate = Panel(bundle).arrive(probe_c=None).at(1)
    assert doubt(estimate) == (Quality.UNCERTAIN, Cause.MISSING_INPUT)
    assert estimate.low < 1570 < 1600 < estimate.high


def test_the_temperature_rises_under_an_arc_whose_energy_is_not_yet_reported(bundle):
    panel = Panel(bundle).arrive()
    during = [panel.write(3, arc_on=1), *(panel.at(3 + step / 4) for step in range(1, 17))]
    assert all(a.value < b.value and b.verdict.good for a, b in pairwise(during))
    rise_k = 4 * (K_PER_ENERGY * ENERGY_PER_MIN - LOSS_K_PER_MIN)
    assert during[-1].value - during[0].value == pytest.approx(rise_k, abs=2)
    reported = panel.write(7, arc_on=0, arc_energy=4 * ENERGY_PER_MIN)
    assert reported.value == pytest.approx(during[-1].value, abs=2.5)


def test_a_probe_moves_the_estimate_by_its_weight(bundle):
    def share_moved(earlier_probes):
        panel = Panel(bundle).arrive()
        for minute in earlier_probes:
            panel.probe(minute, round(panel.at(minute).value))
        before = panel.at(10).value
        return (panel.probe(10, before + 4).value - before) / 4

    assert 0 < share_moved([4, 6, 8, 9]) < share_moved([]) < 0.95


def test_the_interval_widens_until_the_next_probe(bundle):
    panel = Panel(bundle).arrive()
    waiting = [panel.at(minute) for minute in range(2, 30, 3)]
    widths = [each.high - each.low for each in waiting]
    assert all(a < b for a, b in pairwise(widths))
    probed = panel.probe(29, waiting[-1].value)
    assert probed.high - probed.low < widths[-1]


@pytest.mark.parametrize("dip_c", [0, 1210, 1449])
def test_a_probe_that_no_liquid_steel_could_give_changes_nothing(bundle, dip_c):
    dipped, plain = Panel(bundle).arrive(), Panel(bundle).arrive()
    dipped.probe(5, dip_c)
    assert dipped.at(6) == plain.at(6)


def test_a_probe_far_too_hot_moves_nothing_and_is_doubted(bundle):
    dipped, plain = Panel(bundle).arrive(), Panel(bundle).arrive()
    dipped.probe(5, 1800)
    assert dipped.at(6).value == plain.at(6).value
    assert doubt(dipped.at(6)) == (Quality.UNCERTAIN, Cause.IMPLAUSIBLE)


def test_a_far_too_cold_probe_is_refused_but_leaves_a_doubt_until_the_next(bundle):
    dipped, plain = Panel(bundle).arrive(), Panel(bundle).arrive()
    estimate = dipped.probe(5, 1510)
    assert estimate.value == plain.at(5).value
    assert doubt(estimate) == (Quality.UNCERTAIN, Cause.IMPLAUSIBLE)
    assert "1510" in estimate.verdict.reason
    assert dipped.probe(6, 1586) == plain.probe(6, 1586)


def test_two_cold_probes_that_agree_are_believed(bundle):
    panel = Panel(bundle).arrive(probe_c=1620)
    panel.probe(3, 1561)
    assert panel.probe(4, 1560).value == pytest.approx(1560, abs=6)
    assert panel.probe(5, 1559).verdict.good


@settings(max_examples=20)
@given(sampled=st.floats(2.5, 11.5), value_c=st.integers(1570, 1620), wrong_c=st.integers(1, 1700))
def test_late_corrected_and_voided_results_count_at_their_sampling_time(
    bundle, sampled, value_c, wrong_c
):
    def heat(prompt):
        panel = Panel(bundle).arrive()
        work = [(3, {"arc_on": 1}), (4, {"bulk_1": 200}), (6, {"arc_on": 0, "arc_energy": 0.7})]
        work += [(9, {PROBE: 1591}), *([(sampled, None)] if prompt else [])]
        for minute, values in sorted(work, key=lambda step: step[0]):
            panel.write(minute, **values) if values else panel.result(minute, value_c)
        panel.at(12)
        return panel

    sampled += 0.001 * (sampled == 9)
    late = heat(prompt=False)
    late.result(sampled, wrong_c)
    late.at(12.5)
    late.result(sampled, value_c)
    assert late.at(13) == heat(prompt=True).at(13)
    late.result(sampled, None, bad(Cause.BAD_INPUT, "voided"))
    assert late.at(14) == heat(prompt=False).at(14)


@settings(max_examples=20)
@given(ticks=st.lists(st.floats(2, 12), max_size=12), restart=st.floats(2, 12))
def test_neither_ticks_nor_a_restart_leave_a_trace(bundle, ticks, restart):
    def heat(ticks, restarts):
        panel = Panel(bundle).arrive()
        work = [(3 + step / 60, {"arc_on": 1, "arc_energy": step / 240}) for step in range(20)]
        work += [(4, {"arc_on": 0, "arc_energy": 0.25}), (7, {PROBE: 1592}), (8, {"bulk_1": 150})]
        work += [(minute, {}) for minute in ticks] + [(minute, None) for minute in restarts]
        for minute, values in sorted(work, key=lambda step: step[0]):
            panel.restart(bundle) if values is None else panel.write(minute, **values)
        return panel.at(13)

    assert heat(ticks, [restart]) == heat([], [])


def test_energy_that_was_stale_under_a_known_arc_is_good_again_at_once_and_unchanged(bundle):
    whole, faulted = Panel(bundle).arrive(), Panel(bundle).arrive()
    lost = faulted.write(2, STALE, arc_energy=None)
    assert (lost.value, doubt(lost)) == (None, (Quality.BAD, Cause.STALE_INPUT))
    whole.write(3, arc_on=1), faulted.write(3, arc_on=1)
    whole.write(5, arc_on=0, arc_energy=0.5), faulted.write(5, arc_on=0)
    whole.probe(6, 1596), faulted.probe(6, 1596)
    assert faulted.write(7, arc_energy=0.5) == whole.at(7)
    assert whole.at(7).verdict.good


@pytest.mark.parametrize(
    ("back", "probed", "good"), [(3.3, 7, True), (4, 7, False), (3.3, 3.2, False)]
)
def test_a_probe_makes_up_only_for_an_addition_that_was_briefly_unseen(bundle, back, probed, good):
    whole, faulted = Panel(bundle).arrive(), Panel(bundle).arrive()
    faulted.write(3, STALE, bulk_1=None), whole.write(3.1, bulk_1=100)
    if probed < back:
        faulted.probe(probed, 1586)
    assert doubt(faulted.write(back, bulk_1=100)) == (Quality.UNCERTAIN, Cause.JOINED_MIDWAY)
    found, right = faulted.probe(7, 1584), whole.probe(7, 1584)
    assert (found.verdict.good, right.verdict.good) == (good, True)
    assert not good or found.value == pytest.approx(right.value, abs=0.1)


def test_a_meter_that_idles_just_below_zero_does_no_harm(bundle):
    idling = Panel(bundle).arrive().write(3, bulk_1=-0.1)
    assert idling.value == pytest.approx(Panel(bundle).arrive().at(3).value, abs=0.5)
    assert idling.verdict.good


def test_the_card_names_every_signal_that_must_be_wired(bundle):
    assert {"arc_on", "arc_energy", "bulk_1"} <= {each.name for each in bundle.card.inputs}


@pytest.mark.parametrize("values", [{"bulk_1": 100}, {PROBE: 1589}])
def test_an_estimate_is_no_better_than_a_reading_that_it_used(bundle, values):
    shaky = uncertain(Cause.BAD_INPUT, "the sensor is not accurate")
    assert Panel(bundle).arrive().write(3, shaky, **values).verdict == shaky


def test_a_bad_signal_that_the_model_does_not_use_does_no_harm(bundle):
    assert Panel(bundle).arrive().write(3, STALE, water_m3=None, steel_t=None).verdict.good


def test_a_mass_that_training_never_saw_is_not_used(bundle):
    weighed, plain = Panel(bundle).arrive(), Panel(bundle).arrive()
    assert weighed.write(5, steel_t=335, arc_energy=0.5) == plain.write(5, arc_energy=0.5)


def test_a_gap_in_the_heat_id_makes_it_uncertain_until_a_probe(bundle):
    panel = Panel(bundle).arrive()
    assert panel.write(3, STALE, heat=None).verdict.bad
    assert doubt(panel.write(5, heat="7")) == (Quality.UNCERTAIN, Cause.JOINED_MIDWAY)
    assert panel.probe(6, 1586).verdict.good


def test_a_heat_joined_midway_is_uncertain_until_a_probe(bundle):
    panel = Panel(bundle, idle=False)
    joined = panel.write(20, heat="7", arc_on=0, arc_energy=2, bulk_1=300)
    assert doubt(joined) == (Quality.UNCERTAIN, Cause.JOINED_MIDWAY)
    probed = panel.probe(22, 1600)
    assert probed.verdict.good
    assert probed.value == pytest.approx(1600, abs=3)


@pytest.mark.parametrize(
    ("values", "cause", "named"),
    [
        ({"bulk_1": 2500}, Cause.OUTSIDE_TRAINING, "bulk_1 2500 is far outside"),
        ({"scrap_bucket": 900}, Cause.OUTSIDE_TRAINING, "never seen scrap_bucket"),
    ],
)
def test_what_training_never_saw_is_uncertain(bundle, values, cause, named):
    estimate = Panel(bundle).arrive().write(3, **values)
    assert doubt(estimate) == (Quality.UNCERTAIN, cause)
    assert named in estimate.verdict.reason


def test_a_total_that_does_nothing_to_the_steel_can_be_ignored(bundle):
    assert Panel(bundle, ignored_totals={"water_m3"}).arrive().write(3, water_m3=9).verdict.good


def test_an_input_that_is_not_wired_is_named(bundle):
    estimate = Panel(bundle, tags=("arc_on", "arc_energy")).arrive().at(3)
    assert doubt(estimate) == (Quality.UNCERTAIN, Cause.MISSING_INPUT)
    assert "bulk_1" in estimate.verdict.reason


def test_an_arc_whose_energy_never_comes_is_uncertain(bundle):
    panel = Panel(bundle).arrive()
    panel.write(3, arc_on=1)
    assert panel.write(6, arc_on=0).verdict.good
    assert doubt(panel.at(8)) == (Quality.UNCERTAIN, Cause.MISSING_INPUT)
    assert panel.write(9, arc_energy=0.75).verdict.good


def test_hours_after_a_probe_the_estimate_is_not_good(bundle):
    panel = Panel(bundle).arrive(probe_c=1630)
    assert panel.at(15).verdict.good
    assert not panel.at(120).verdict.good


def test_a_model_of_simulated_heats_is_uncertain(bundle):
    estimate = Panel(altered(bundle, origin="simulated")).arrive().at(3)
    assert doubt(estimate) == (Quality.UNCERTAIN, Cause.SIMULATED_MODEL)


def drifted(bundle):
    """A furnace whose probes keep falling 12 K short, with a fresh heat at it."""
    panel = Panel(bundle)
    for heat in range(10):
        panel.arrive(f"cold {heat}", 1620)
        for turn, minute in enumerate((7, 12, 17), 1):
            panel.write(minute - 4, arc_on=1)
            panel.write(minute - 2, arc_on=0, arc_energy=2 * ENERGY_PER_MIN * turn)
            panel.probe(minute, panel.at(minute).value - 12)
        panel.origin += 1800
    return panel.arrive()


def test_drift_makes_it_uncertain_until_a_reset(bundle):
    panel = drifted(bundle)
    assert doubt(panel.at(3)) == (Quality.UNCERTAIN, Cause.DRIFT)
    panel.engine.step([], [Reset("LF1")])
    assert panel.at(4).verdict.good


def test_a_new_model_takes_over_the_heat_but_not_the_drift_and_a_rollback_brings_it_back(bundle):
    panel, promoted = drifted(bundle), altered(bundle, heats=1)
    before = panel.at(3)
    panel.restart(promoted)
    after = panel.at(3)
    assert (after.model, after.verdict.good) == (promoted.id, True)
    assert after.value == pytest.approx(before.value, abs=3)
    panel.restart(bundle)
    assert panel.at(3) == before


def test_a_predictor_started_during_a_heat_uses_its_probes_but_is_uncertain(bundle):
    old, new = Panel(bundle).arrive(probe_c=1611), Panel(bundle)
    new.engine.restore(old.engine.save() | {"predictors": {}})
    assert new.at(3).value == pytest.approx(old.at(3).value, abs=1)
    assert doubt(new.at(3)) == (Quality.UNCERTAIN, Cause.JOINED_MIDWAY)


def test_a_model_of_another_stage_is_refused(bundle):
    with pytest.raises(UserError, match="--stage rh"):
        BathPredictor(BathSettings(), Site(SHOP.stations, {("RH1", "tracker"): bundle}))


@pytest.mark.parametrize(("scale", "good"), [(1, True), (0.001, False)])
def test_energy_in_too_large_a_unit_is_doubted(bundle, scale, good):
    panel = Panel(bundle).arrive()
    panel.write(3, arc_on=1)
    assert panel.write(6, arc_on=0, arc_energy=3 * ENERGY_PER_MIN * scale).verdict.good is good
