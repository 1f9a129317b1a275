"""Lifetime meters, alone and shared between the two cars of a twin station."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from meltgate.shaping import Sample
from shaping.station import FAILED, Wired, furnace

METER, PROBE = {"node": "kwh", "kind": "counter"}, "probe_temperature_c"


def energy(values, bits=16):
    first, *later = (Sample(value, bits=bits) for value in values)
    wired = furnace("energy_kwh", METER, kwh=first)
    for sample in later:
        wired.write(kwh=sample)
    return wired.amount("energy_kwh")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    bits=st.sampled_from([16, 32]),
    signed=st.booleans(),
    halves=st.integers(1, 2),
    short=st.integers(1, 900),
    steps=st.lists(st.integers(1, 250), min_size=1, max_size=8),
)
def test_a_meter_counts_through_either_end_of_its_range(bits, signed, halves, short, steps):
    span = 2**bits
    counts = [halves * span // 2 - short + sum(steps[:n]) for n in range(len(steps) + 1)]
    shown = [(count + signed * span // 2) % span - signed * span // 2 for count in counts]
    assume(shown[-1] != 0)  # A meter that rests on 0 is taken for one that has failed.
    assert energy(shown, bits) == sum(steps)


@pytest.mark.parametrize(
    "values",
    [
        [-20000, -19900, -25000, -24900],
        [-20000, 0, 100],
        [100, -5000, -4900],
        [40000, 40100, 5],
        [64000, 64100, 0, 100],
    ],
)
def test_a_meter_that_is_set_back_is_not_taken_to_have_wrapped(values):
    assert energy(values) is None


def test_a_small_meter_may_have_gone_right_round_in_a_long_gap():
    for gap_s, total in ((60, 300), (3000, None)):
        wired = furnace("energy_kwh", METER, kwh=Sample(1000, bits=16))
        wired.lose(gap_s, kwh=Sample(1300, bits=16))
        assert wired.amount("energy_kwh") == total


def twin(meter=METER, skew_s=0.1):
    def car(number):
        shared = {"only_while": {"node": "arm", "is": number}}
        lance = {"node": "t", "trigger": "n"}
        tags = {"energy_kwh": meter, PROBE: lance, "arc_on": {"node": "arc"}}
        return {"heat": f"id{number}"} | {signal: tag | shared for signal, tag in tags.items()}

    tags = {"LF1": car(1), "LF2": car(2)}
    wired = Wired(tags, skew_s, id1="", id2="", arm=1, kwh=9000.0, t=0.0, n=4, arc=False)
    wired.write(id1="A", id2="B")
    return wired


def energies(wired):
    return [wired.amount("energy_kwh", station) for station in ("LF1", "LF2")]


def test_a_parked_ladle_gets_none_of_the_others_arc_energy_or_probes():
    wired = twin()
    for values in ({"t": 1560.0, "n": 5}, {"kwh": 9500.0, "arm": 2}, {"arc": True}):
        wired.write(**values)
    assert [wired.stay(name).number("arc_on") for name in ("LF1", "LF2")] == [0, 1]
    for values in ({"kwh": 11_500.0}, {"t": 1590.0, "n": 6}, {"arm": 1}, {"kwh": 11_600.0}):
        wired.write(**values)
    assert [wired.stay(name).number("arc_on") for name in ("LF1", "LF2")] == [1, 0]
    assert energies(wired) == [600, 2000]
    assert (wired.probes("LF1"), wired.probes("LF2")) == ([1560], [1590])


@pytest.mark.parametrize("shown_on_return", [0.0, 500.0], ids=["zeroed", "loaded"])
@pytest.mark.parametrize("ahead", [False, True])
def test_a_shared_total_may_be_zeroed_or_loaded_as_the_arm_swings(shown_on_return, ahead):
    def swing(arm, kwh):
        first, second = ({"kwh": kwh}, {"arm": arm})[:: 1 if ahead else -1]
        wired.write(**first)
        wired.write(0.7, **second)

    wired = twin({"node": "kwh"}, skew_s=1)
    wired.write(kwh=0.0)
    wired.write(kwh=500.0)
    swing(2, 0.0)
    wired.write(kwh=200.0)
    swing(1, shown_on_return)
    wired.write(kwh=shown_on_return + 50)
    assert energies(wired) == [550, 200]


def test_a_probe_that_comes_as_the_arm_swings_is_good_for_neither_ladle():
    wired = twin(skew_s=1)
    wired.write(t=1590.0, n=5)
    wired.write(0.6, arm=2)
    assert (wired.probes("LF1"), wired.probes("LF2")) == ([], [])


def test_what_happens_while_the_selector_is_unknown_leaves_both_heats_in_doubt():
    wired = twin()
    for values in ({"arm": FAILED}, {"kwh": 9500.0}, {"t": 1590.0, "n": 5}, {"arm": 1}):
        wired.write(**values)
    assert energies(wired) == [None, None]
    assert [(wired.probes(name), wired.stay(name).patchy) for name in ("LF1", "LF2")] == [
        ([], True)
    ] * 2


@pytest.mark.parametrize(
    ("meanwhile", "totals"),
    [({"kwh": 9700.0}, [700, 0]), ({"kwh": 9700.0, "arm": 1}, [None] * 2), ({"arm": 2}, [0, 0])],
    ids=["the arm stood", "it may have swung and come back", "no energy was used"],
)
def test_energy_used_in_a_gap_counts_only_if_the_arm_surely_stood(meanwhile, totals):
    wired = twin()
    wired.lose(60, **meanwhile)
    assert energies(wired) == totals
    assert wired.stay("LF2").verdict("arc_on").good
