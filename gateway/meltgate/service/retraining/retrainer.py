"""Reviewing each station as its heats leave, and training those that are due."""

import asyncio
import logging
import shutil
import sqlite3
from contextlib import suppress
from typing import NamedTuple

from meltgate.api import Stay, UserError
from meltgate.bundles import Card, load_bundle
from meltgate.engine import doubt
from meltgate.journal import JournalReader
from meltgate.service.gateway import Gateway
from meltgate.service.orders import Orders
from meltgate.service.retraining.schedule import DAY_S, Schedule
from meltgate.service.retraining.training_process import Job, train
from meltgate.service.retraining.trials import USER, Trials

_POLL_S = 0.2
_LONGEST_TRIAL_S = 30 * DAY_S
"""A candidate that nobody promotes, or that can't be scored, then gives way to the next."""
_log = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    reason: str
    heats: int


class Retrainer:
    def __init__(self, gateway: Gateway, orders: Orders) -> None:
        self._gateway, self._trials = gateway, Trials(gateway, orders)
        self._path = gateway.settings.state / "models" / "retraining.json"
        self._schedule = Schedule()
        self._reviewed: dict[str, object] = {}
        """By station: its last heat, its models and the settings, as of its last review."""
        self._waiting: dict[str, _Waiting] = {}
        self._shown = gateway.retraining

    async def run(self) -> None:
        """Until cancelled. Nothing that goes wrong here stops the tags."""
        try:
            self._schedule = Schedule.load(self._path)
        except (OSError, ValueError) as error:
            _log.error("%s is damaged, so the schedule starts afresh: %s", self._path, error)
        async with asyncio.TaskGroup() as tasks:
            while True:
                now, idle = self._gateway.clock.now(), not self._shown.training
                # The demo's heats are simulated, and a model of them must not pass for a plant's.
                if self._gateway.settings.retraining.enabled and not self._gateway.demo:
                    for station in self._gateway.settings.stations:
                        await self._review_if_changed(station)
                        # A step of its trial may have left the station free to train.
                        await self._review_if_changed(station)
                    if self._waiting and not self._shown.training:
                        tasks.create_task(self._train(*self._next_job()))
                else:
                    self._shown.stations.clear()
                    self._reviewed.clear()
                if idle and not self._shown.training:
                    self._shown.reviewed = now
                await asyncio.sleep(_POLL_S)

    async def _review_if_changed(self, station: str) -> None:
        gateway = self._gateway
        last = next(reversed(gateway.active_models.engine.shop.stations[station].gone), None)
        slots = gateway.active_models.models.at(station)
        seen = last and last.key, slots, gateway.settings.retraining
        if self._reviewed.get(station) == seen or station in self._shown.training:
            return
        self._reviewed[station] = seen
        self._waiting.pop(station, None)
        try:
            self._shown.stations[station] = await self._review(station, last)
        except Exception as error:
            expected = isinstance(error, UserError | OSError | sqlite3.Error)
            _log.error("retraining at %s: %s", station, error, exc_info=not expected)
            self._shown.stations[station] = f"retraining is held up: {error}"

    async def _review(self, station: str, last: Stay | None) -> str:
        """Returns where the station stands, in words."""
        gateway, schedule = self._gateway, self._schedule.at(station)
        # Between two scans, so that the heat which has just left is in the journal's queue.
        active, now = await gateway.ask(lambda _: (gateway.active_models, gateway.clock.now()))
        signals = active.scored_signals(station)
        if not signals:
            return ""
        alarm, before = gateway.tag_table.estimates.get(f"{station}.Endpoint.Drift"), schedule.drift
        if alarm and alarm.value is not None:
            schedule.follow_alarm(bool(alarm.value), active.models.serving(station), now)
        if schedule.drift != before:
            await asyncio.to_thread(self._schedule.save, self._path)
        drifted_since = schedule.drift is not None and schedule.since > schedule.trained_at
        outdated = drifted_since or now - schedule.trained_at > _LONGEST_TRIAL_S
        for slot in active.models.at(station):
            if slot.shadow and not slot.trial:
                return "retraining waits for the shadow to end"
            if slot.trial:
                standing = await self._trials.review(slot)
                if not outdated or slot not in gateway.active_models.models.at(station):
                    return standing
        every_days = gateway.settings.retraining.every_days
        heats = await asyncio.to_thread(self._sound_heats, station, schedule.since, signals)
        due = schedule.due(heats, self._own_card(station), now, every_days)
        if due.now:
            self._waiting[station] = _Waiting(due.reason, len(heats))
        why = last and doubt(last)
        return due.reason + (f"; the last heat does not count, as {why}" if why else "")

    def _sound_heats(self, station: str, since: float, signals: set[str]) -> list[float]:
        self._gateway.journal.flush()
        with JournalReader(self._gateway.settings.state) as journal:
            return journal.sound_heats(station, since, signals)

    def _own_card(self, station: str) -> Card | None:
        """Of the bundle that a retrained one would replace."""
        active = self._gateway.active_models
        for slot in active.own_slots(station):
            if slot.serving:
                with suppress(UserError):
                    return active.models.bundle(slot.serving).card
        return None

    def _next_job(self) -> tuple[Job, dict[str, _Waiting]]:
        """The stations that wait and learn from the same span of records train together."""
        settings, since = self._gateway.settings, self._schedule.at(next(iter(self._waiting))).since
        names = [name for name in self._waiting if self._schedule.at(name).since == since]
        self._shown.training = names
        job = Job(
            state=settings.state,
            stations=settings.stations,
            settings=settings.retraining,
            only=names,
            since=since,
            now=self._gateway.clock.now(),
        )
        return job, {name: self._waiting.pop(name) for name in names}

    async def _train(self, job: Job, stations: dict[str, _Waiting]) -> None:
        """The schedule is saved last, so a training that a kill cuts short is done again."""
        journal, failure = self._gateway.journal, ""
        for name, (reason, heats) in stations.items():
            journal.add_action(USER, "retrain", f"{name} trains on {heats} heats, as {reason}")
            self._shown.stations[name] = f"training, as {reason}"
        try:
            await train(job)
        except Exception as error:
            failure = f"the training failed: {error}"
        for name, waiting in stations.items():
            schedule, fault = self._schedule.at(name), failure or await self._try_out(job, name)
            if fault:
                journal.add_action(USER, "retrain", f"{name} has no candidate: {fault}")
            schedule.trained_at, schedule.trained_heats = job.now, waiting.heats
            schedule.failures = schedule.failures + 1 if fault else 0
            self._reviewed.pop(name, None)
        try:
            await asyncio.to_thread(self._schedule.save, self._path)
        except OSError as error:
            _log.error("the retraining schedule can't be saved: %s", error)
        await asyncio.to_thread(journal.flush)
        self._shown.training = []

    async def _try_out(self, job: Job, station: str) -> str:
        """Put the station's new bundle in shadow, or return why not."""
        if not (job.out / station).exists():
            return f"the trainer gave none; see {job.log}"
        try:
            bundle = await asyncio.to_thread(load_bundle, job.out / station)
            report = self._path.with_name(bundle.id) / "report.html"
            report.parent.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread(shutil.copyfile, job.out / report.name, report)
            await self._trials.begin(station, bundle, f"with its report in {report}")
        except Exception as error:
            if not isinstance(error, UserError | OSError):
                _log.exception("the candidate for %s can't run", station)
            return str(error) or repr(error)
        return ""
