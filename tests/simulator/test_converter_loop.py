"""Orders at the converter: oxygen, and what to do after the final probe."""

from collections import defaultdict

import numpy as np
import pytest

from meltgate.api import Stage
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.policy import Order


def blow(heats=12, sublance=True, **orders):
    """Give these orders by moment. Return the outcomes, and the oxygen meter at each moment."""
    meter = defaultdict(dict)

    def policy(decision):
        if decision.stage is not Stage.BOF:
            return Order()
        meter[decision.heat][decision.moment] = decision.blown_nm3
        return orders.get(decision.moment, Order())

    outcomes = sorted(Plant(heats=heats, policy=policy, sublance=sublance).run())
    assert len(outcomes) > 0.9 * heats
    return outcomes, [meter[outcome.heat] for outcome in outcomes]


def test_with_no_sublance_the_oxygen_ordered_at_entry_is_blown():
    _, meters = blow(sublance=False, entry=Order(oxygen_nm3=10_500))
    assert [meter["result"] for meter in meters] == pytest.approx([10_500] * 12, abs=7)


@pytest.mark.parametrize("sublance", [True, False])
@pytest.mark.parametrize(("ordered", "blown"), [(700, 700), (0, 0), (-50, 0), (1e9, 3000)])
def test_oxygen_ordered_at_the_trim_counts_from_the_meter_then(sublance, ordered, blown):
    _, meters = blow(4, sublance, trim=Order(oxygen_nm3=ordered))
    assert [m["result"] - m["trim"] for m in meters] == pytest.approx([blown] * 4, abs=7)


def test_the_second_blow_takes_about_100_seconds():
    _, meters = blow(30)
    after_trim_nm3 = np.median([m["result"] - m["trim"] for m in meters])
    assert 80 < 20 + 60 * after_trim_nm3 / Plant().design.lance_nm3_per_min < 120


def test_more_oxygen_ends_every_blow_hotter_and_lower_in_carbon():
    less, more = (blow(trim=Order(oxygen_nm3=nm3, coolant_kg=0))[0] for nm3 in (600, 1000))
    for a, b in zip(less, more, strict=True):
        assert 12 < b.ends[0].temperature_c - a.ends[0].temperature_c < 35
        assert b.ends[0].carbon_pct < a.ends[0].carbon_pct


def test_the_result_is_tapped_reblown_or_cooled_as_ordered():
    tapped, reblown, cooled = (
        blow(result=order)[0]
        for order in (Order(oxygen_nm3=0), Order(oxygen_nm3=400), Order(coolant_kg=1000))
    )
    for tap, reblow, cool in zip(tapped, reblown, cooled, strict=True):
        assert (tap.reblown, reblow.reblown, cool.reblown) == (False, True, False)
        assert 0 < tap.ends[0].temperature_c - tap.tap_temperature_c < 6
        assert tap.tap_carbon_pct == pytest.approx(tap.ends[0].carbon_pct, abs=0.002)
        assert 10 < reblow.tap_temperature_c - reblow.ends[0].temperature_c < 30
        assert reblow.tap_carbon_pct < reblow.ends[0].carbon_pct
        assert 10 < cool.ends[0].temperature_c - cool.tap_temperature_c < 30


def test_operators_reblow_heats_that_are_cold_or_high_in_carbon_and_no_others():
    outcomes, _ = blow(100)
    cold_k = np.array([o.ends[0].target_c - o.ends[0].temperature_c for o in outcomes])
    high_pct = np.array([o.ends[0].carbon_pct - o.aim_carbon_pct for o in outcomes])
    reblown = np.array([o.reblown for o in outcomes])
    assert set(reblown[(cold_k > 28) | (high_pct > 0.05)]) == {True}
    assert set(reblown[(cold_k < 5) & (high_pct < 0)]) == {False}
