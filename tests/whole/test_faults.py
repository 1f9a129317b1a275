"""No fault leaves a wrong or stale value marked Good. Wrong is unlike a run without the fault."""

import pytest

from meltgate_plugins.simulator.plant import Plant
from whole.faults import (
    EXACT_K,
    OUTAGES,
    RESOLUTION_K,
    TAG_FAULTS,
    full_disk,
    link_cut,
    suffer,
    suffer_while_heating,
)
from whole.s7_trial import S7Trial
from whole.trial import Trial, is_heating

SEED = 32
MINUTE = 4
"""In scans of the shop."""
UNLEARNT_K = 3.0
"""A heat that went partly unseen teaches less, so later heats are corrected a little otherwise."""


async def test_where_level_2_keeps_history_no_outage_leaves_a_trace(tmp_path):
    async with Trial(tmp_path, Plant(SEED)).running() as trial:
        for name, fault in {"full disk": full_disk, **OUTAGES}.items():
            harm = await suffer_while_heating(trial, fault, 7 * MINUTE, 10 * MINUTE)
            assert (harm.gap_k < EXACT_K, harm.withheld) == (True, set()), (name, harm)
        assert trial.compared > 500


async def test_where_it_keeps_none_a_cut_link_leaves_no_trace_and_the_rest_nothing_wrong(tmp_path):
    async with Trial(tmp_path, Plant(SEED), history=False).running() as trial:
        harm = await suffer_while_heating(trial, link_cut, 7 * MINUTE, 10 * MINUTE)
        assert (harm.gap_k < EXACT_K, harm.withheld) == (True, set()), harm
        for name, fault in (TAG_FAULTS | OUTAGES).items():
            harm = await suffer_while_heating(trial, fault, MINUTE, 10 * MINUTE)
            assert harm.gap_k < (UNLEARNT_K if name in OUTAGES else RESOLUTION_K), (name, harm)
            assert name in OUTAGES or not harm.withheld, (name, harm)
        assert trial.compared > 500


@pytest.mark.slow
async def test_an_s7_1500_is_caught_up_on_through_a_historian_and_never_wrong_without(tmp_path):
    """The faults follow each other within a heat where they can, since each new heat is slow."""
    async with S7Trial(tmp_path, Plant(SEED)).running() as trial:
        await trial.advance_until(is_heating)
        for name, fault in {"full disk": full_disk, **OUTAGES}.items():
            harm = await suffer(trial, fault, 4 * MINUTE, MINUTE)
            assert (harm.gap_k < EXACT_K, harm.withheld) == (True, set()), (name, harm)
        trial.forget_history()
        for name, fault in (TAG_FAULTS | OUTAGES).items():
            await trial.advance_until(is_heating)
            harm = await suffer(trial, fault, MINUTE, 2 * MINUTE)
            assert harm.gap_k < (UNLEARNT_K if name in OUTAGES else RESOLUTION_K), (name, harm)
            assert name in OUTAGES or not harm.withheld, (name, harm)
        assert trial.compared > 500
