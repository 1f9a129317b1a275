"""The caster: sequences, the tundish and its probes."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from meltgate.api import PROBES, SIGNALS, Kind
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.policy import FixedTargets


class Casts:
    """For each heat: the tundish's true course, its probes' errors, and the places published."""

    def __init__(self, plant):
        self.true_c, self.errors_k = defaultdict(list), defaultdict(list)
        self.ladle_c, self.places = defaultdict(list), defaultdict(dict)
        tags = {}
        for scan in plant.scans():
            tags |= {(r.station, r.signal): r.value for r in scan}
            for station in plant.stations:
                self.places[tags[station, "heat"]][station] = tags[station, "sequence_position"]
            for heat, true_c in plant.tundish_temperatures_c().items():
                self.true_c[heat].append(true_c)
                self.ladle_c[heat].append(plant.temperatures_c()[heat])
                probes = (r for r in scan if r.signal == "tundish_temperature_c")
                self.errors_k[heat].extend(probe.value - true_c for probe in probes)
        self.outcomes = plant.outcomes


@pytest.fixture(scope="module", params=[0, 1, 2])
def casts(request):
    return Casts(Plant(5, design=request.param, heats=80))


def test_a_tundish_probe_is_an_event_but_no_probe_of_the_ladle():
    assert SIGNALS["tundish_temperature_c"].kind is Kind.EVENT
    assert "tundish_temperature_c" not in PROBES


def test_superheat_is_the_tundishs_mean_over_the_cast(casts):
    for o in casts.outcomes:
        assert o.superheat_k == pytest.approx(np.mean(casts.true_c[o.heat]) - o.liquidus_c, abs=0.3)


def test_a_cast_gets_two_or_three_noisy_probes(casts):
    sound = [[k for k in casts.errors_k[o.heat] if k > -20] for o in casts.outcomes]
    assert {len(errors_k) for errors_k in sound} == {2, 3}
    assert 1.2 < np.std(np.concatenate(sound)) < 3.5
    assert abs(np.mean(np.concatenate(sound))) < 0.6


def test_the_first_ladle_of_a_sequence_loses_clearly_more(casts):
    falls_k = defaultdict(list)
    for o in casts.outcomes:
        falls_k[o.sequence_position == 1].append(o.arrival_c - o.liquidus_c - o.superheat_k)
    assert 6 < np.mean(falls_k[True]) - np.mean(falls_k[False]) < 16


def test_a_later_ladle_mixes_into_what_is_left_and_then_the_tundish_falls(casts):
    later = [(a, b) for a, b in pairwise(casts.outcomes) if b.sequence_position > 1]
    assert len(later) > 30
    for before, outcome in later:
        course_c = casts.true_c[outcome.heat]
        assert (outcome.grade, outcome.sequence_position - 1) == (
            before.grade,
            before.sequence_position,
        )
        assert course_c[0] < casts.true_c[before.heat][-1] + 2
        assert course_c[-1] < course_c[len(course_c) * 2 // 3] < max(casts.ladle_c[outcome.heat])


def test_the_place_planned_upstream_mostly_comes_true(casts):
    def share_right(leg):
        planned = [casts.places[o.heat][o.route[leg]] == 1 for o in casts.outcomes]
        return np.mean(np.equal(planned, [o.sequence_position == 1 for o in casts.outcomes]))

    assert share_right(-1) == 1
    assert share_right(-2) > 0.9
    assert share_right(0) > 0.8


def test_fixed_targets_can_allow_for_a_first_ladle():
    policy = FixedTargets({"BOF1": 1650}, first_ladle_k=12)
    outcomes = Plant(heats=12, policy=policy).run()
    assert outcomes[0].ends[0].target_c == 1662
    assert {o.ends[0].target_c for o in outcomes} == {1662, 1650}
