"""The Good tags of a simulated shop agree with each other at every scan, and with the steel."""

from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from bath.simulated import RULES, disagreements, engine_for, lit
from meltgate_plugins.simulator.plant import Plant

TRUE_NOW = [f"{name}.Temperature" for name in ("BOF1", "LF1", "RH1", "Caster1")]
TUNDISH = "Caster1.TundishTemperature"


@pytest.fixture(scope="module")
def run():
    plant = Plant(5, heats=20)
    engine = engine_for(plant)
    found = SimpleNamespace(seen=Counter(), broken=[], errors=defaultdict(list), by_flame=0)
    for scan in lit(plant):
        engine.step(scan)
        found.broken += disagreements(engine, found.seen)
        found.by_flame += engine.estimates["BOF1.Flame.Temperature"].verdict.good
        truths = dict.fromkeys(TRUE_NOW, plant.temperatures_c())
        for tag, true_c in (truths | {TUNDISH: plant.tundish_temperatures_c()}).items():
            said = engine.estimates[tag]
            tapping = tag.startswith("BOF1") and not plant.bath().blowing
            if said.verdict.good and said.heat in true_c and not tapping:
                found.errors[tag].append(
                    (said.value - true_c[said.heat]) / (said.high - said.value)
                )
    return found


@pytest.mark.parametrize("rule", sorted(RULES))
def test_no_scan_breaks_the_rule(run, rule):
    broken = [each for each in run.broken if each.startswith(f"{rule},")]
    assert run.seen[rule] >= 10
    assert not broken, f"{len(broken)} of {run.seen[rule]}: {broken[:: len(broken) // 4 + 1]}"


def test_every_comparison_is_under_a_rule_and_the_flame_took_part(run):
    assert run.seen.keys() == RULES
    assert run.by_flame > 300


@pytest.mark.parametrize("tag", [*TRUE_NOW, TUNDISH])
def test_a_good_temperature_mostly_holds_the_true_one_and_is_never_far_from_it(run, tag):
    margins = np.abs(run.errors[tag])
    assert len(margins) > 200
    assert np.mean(margins <= 1) > 0.8
    assert margins.max() < 3
