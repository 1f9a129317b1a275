"""Probes and batches: each once, with its own values, however the tags are read."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from meltgate.api import UserError
from meltgate.shaping import Sample
from shaping.station import FAILED, furnace, read_each_second

PROBE = "probe_temperature_c"
LIME = {"node": "kg", "kind": "batches", "trigger": "go", "code": "code", "codes": [12, 14]}
QUICK = settings(max_examples=60, derandomize=True, deadline=None)
OFFSET = st.integers(0, 99).map(lambda hundredths: hundredths / 100)


def bins(skew_s=0.1, go=0):
    return furnace("lime_kg", LIME, skew_s, kg=0.0, code=0, go=go)


@QUICK
@given(
    batches=st.lists(
        st.tuples(st.sampled_from([12, 14, 15]), st.sampled_from([150.0, 154.0, 206.0])),
        max_size=6,
    ),
    offsets=st.fixed_dictionaries({"kg": OFFSET, "code": OFFSET, "go": OFFSET}),
    spacing_s=st.sampled_from([2.05, 2.3, 2.6, 4.1]),
    strobed=st.booleans(),
)
def test_batches_add_up_whenever_in_the_second_each_tag_is_read(
    batches, offsets, spacing_s, strobed
):
    wired, writes = bins(skew_s=1), []
    for number, (code, kg) in enumerate(batches, 1):
        time = number * (spacing_s + 2 * strobed)
        writes.append((time, {"code": code, "kg": kg, "go": 1 if strobed else number}))
        writes += [(time + 2, {"go": 0, "kg": 0.0, "code": 0})] * strobed
    read_each_second(wired, writes, offsets)
    assert wired.amount("lime_kg") == sum(kg for code, kg in batches if code != 15)


@QUICK
@given(
    dips=st.lists(st.sampled_from([1565.0, 1580.0]), max_size=4),
    offsets=st.fixed_dictionaries({"t": OFFSET, "n": OFFSET}),
    late_s=st.sampled_from([-3, 0, 0.4]),
)
def test_a_dip_never_gets_the_last_ones_temperature(dips, offsets, late_s):
    wired = furnace(PROBE, {"node": "t", "trigger": "n"}, skew_s=1, t=1613.0, n=7)
    counts = [(20.5 * n, {"n": 7 + n}) for n, _ in enumerate(dips, 1)]
    values = [(20.5 * n + late_s, {"t": dip}) for n, dip in enumerate(dips, 1)]
    read_each_second(wired, counts + values, offsets)
    assert wired.probes() == dips


def test_a_value_that_each_poll_stamps_anew_is_not_taken_as_written_with_its_trigger():
    wired = furnace(PROBE, {"node": "t", "trigger": "n"}, skew_s=1, t=1613.0, n=7)
    for values in ({}, {}, {"n": 8}, {"t": 1565.0}):
        wired.write(1, **{"t": 1613.0} | values)
    assert wired.probes() == [1565]


@pytest.mark.parametrize(
    ("counts", "fired"),
    [
        ([65534, 65535, 0, 1], 3),
        ([-3, -2, -1, 0], 3),
        ([32766, 32767, -32768], 2),
        ([9998, 9999, 0], 2),
        ([40, 41, 0], 1),
        ([0, -1, 0, -1, 0], 2),
    ],
)
def test_a_count_that_wraps_announces_and_one_that_is_reset_does_not(counts, fired):
    wired = bins(go=counts[0])
    for count in counts[1:]:
        wired.write(kg=100.0, code=12, go=count)
    assert wired.amount("lime_kg") == 100 * fired


@pytest.mark.parametrize(
    ("first", "writes"),
    [
        (5, [{"go": 7}]),
        (5, [{"go": 6, "kg": FAILED}, {"kg": 100.0}]),
        (5, [{"go": 6, "code": FAILED}, {"code": 12}]),
        (5, [{"go": 6, "kg": -5.0}]),
        (0, [{"go": FAILED}, {"go": 0}]),
    ],
    ids=["count skips", "no weight", "no code", "below zero", "strobe unseen"],
)
def test_a_batch_that_may_have_been_missed_spoils_the_heats_total_and_not_the_next(first, writes):
    wired = bins(go=first)
    wired.write(kg=100.0, code=12)
    for values in writes:
        wired.write(**values)
    assert wired.amount("lime_kg") is None
    wired.write(id="2")
    assert wired.amount("lime_kg") == 0


@pytest.mark.parametrize(("meanwhile", "total"), [({}, 100), ({"go": 9}, None)])
def test_a_gap_spoils_a_total_only_if_a_batch_was_announced_in_it(meanwhile, total):
    wired = bins(go=5)
    wired.write(kg=100.0, code=12, go=6)
    wired.lose(60, **meanwhile)
    assert wired.amount("lime_kg") == total


def test_a_strobe_in_a_status_word_ignores_the_other_bits():
    tag = LIME | {"trigger": {"node": "go", "bit": 3}}
    wired = furnace("lime_kg", tag, kg=206.0, code=12, go=Sample(0, bits=16))
    for word in (8, 9, 1, 0, -32760):
        wired.write(go=Sample(word, bits=16))
    assert wired.amount("lime_kg") == 412


@pytest.mark.parametrize(
    ("tag", "raw", "fault"),
    [
        ({"bit": 16}, Sample(1, bits=16), "has 16 bits"),
        ({"bit": 0}, 1.5, "no whole number"),
        ({"index": 2}, [0, 1], "has 2 elements"),
        ({"index": 0}, 1, "is no array"),
        ({"field": "Arc"}, {"On": 1}, "has no field Arc: it has On"),
        ({}, {"On": 1}, "set field"),
        ({}, 0x8005, "if it is a status word, set bit"),
    ],
)
def test_a_part_that_is_not_there_is_bad_and_says_why(tag, raw, fault):
    assert fault in furnace("arc_on", {"node": "x"} | tag, x=raw).stay().verdict("arc_on").reason


@pytest.mark.parametrize(
    ("signal", "tag", "complaint"),
    [
        ("lime_kg", {"kind": "batches"}, "need a trigger"),
        ("lime_kg", {"kind": "batches", "trigger": "n", "codes": [1]}, "together with codes"),
        ("lime_kg", {"kind": "trace"}, "only for a temperature probe"),
        (PROBE, {"kind": "trace", "trigger": "n"}, "trigger is only for"),
        ("lime_kg", {"bit": 64}, "less than or equal to 63"),
    ],
)
def test_shapes_that_make_no_sense_are_refused(signal, tag, complaint):
    with pytest.raises((UserError, ValidationError), match=complaint):
        furnace(signal, {"node": "x"} | tag)


def test_a_dip_whose_value_was_still_to_come_when_the_link_failed_is_not_given_the_last():
    wired = furnace(PROBE, {"node": "t", "trigger": "n"}, skew_s=1, t=1613.0, n=7)
    wired.write(n=8)
    wired.lose(30, t=1565.0, n=8)
    assert (wired.probes(), wired.stay().patchy) == ([], True)
