"""Making each stay's report once it has ended, and again when a late result comes."""

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Sequence

from meltgate.api import UserError
from meltgate.journal import NewReport, ReportReader, StoredReport
from meltgate.outcomes import count
from meltgate.service.gateway import Gateway
from meltgate.web.reports.stay import Reporter

_POLL_S = 1.0
_BATCH = 20
_log = logging.getLogger(__name__)


async def keep_reports(gateway: Gateway, stopping: asyncio.Event) -> None:
    """A backlog, as after an upgrade, gets at most a third of the time."""
    while not stopping.is_set():
        due, began = [], time.monotonic()
        # A journal that can't be read is already among the gateway's faults.
        with contextlib.suppress(sqlite3.Error, OSError, UserError):
            # Coming back to the event loop lets it journal the last estimates of these stays.
            if due := await asyncio.to_thread(_due, gateway):
                await asyncio.to_thread(_report, gateway, due)
        rest_s = 2 * (time.monotonic() - began)
        backlog = len(due) == _BATCH and not gateway.journal.fault
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), rest_s if backlog else max(rest_s, _POLL_S))


def new_report(reporter: Reporter, stored: StoredReport) -> NewReport:
    try:
        report = reporter.of_ended(stored)
    except sqlite3.Error:
        raise
    except Exception:
        # One stay that makes no sense must not hold up all the others.
        _log.exception("no report can be made of heat %r at %s", *stored.key[1::-1])
        report = None
    if report is None:
        return NewReport(stored.key, stored.revision)
    record = report.record
    return NewReport(stored.key, stored.revision, record.grade, count([record]), report.packed())


def _due(gateway: Gateway) -> list[StoredReport]:
    with ReportReader(gateway.settings.state) as journal:
        return journal.due(_BATCH)


def _report(gateway: Gateway, due: Sequence[StoredReport]) -> None:
    if gateway.journal.flush():
        with ReportReader(gateway.settings.state) as journal:
            reporter = Reporter(journal, gateway.settings, gateway.outputs)
            gateway.journal.add_reports([new_report(reporter, stored) for stored in due])
        gateway.journal.flush()
