"""What an operator may ask of a running gateway. Each change is journalled with the user."""

import asyncio
import base64
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from meltgate.api import GOOD, Cause, Kind, Reading, Reset, UserError, bad
from meltgate.bundles import Bundle, Card
from meltgate.engine import Engine
from meltgate.journal import StoredResult
from meltgate.records.lab_results import Result, import_results
from meltgate.service.active_models import ActiveModels, shadow_name
from meltgate.service.certificate_orders import change_certificates
from meltgate.service.evidence import require_no_worse
from meltgate.service.gateway import Gateway
from meltgate.service.models import Models, Slot
from meltgate.settings import Settings, load_settings

_NEEDS_RESTART = ("state", "clock", "opcua", "web", "journal", "sources", "recorders")
_VOID = bad(Cause.BAD_INPUT, "the result was voided")


class Orders:
    def __init__(self, gateway: Gateway, settings_file: Path | None) -> None:
        self._gateway, self._settings_file = gateway, settings_file
        self._one_at_a_time = asyncio.Lock()

    async def shadow(self, user: str, station: str, bundle: Any) -> str:
        candidate = _unpacked(bundle)

        def change(models: Models) -> str:
            self.put_in_shadow(models, station, candidate)
            return f"{candidate.id} runs in shadow at {station}"

        return await self.change(user, "shadow", change)

    def put_in_shadow(self, models: Models, station: str, candidate: Bundle) -> Slot:
        """It takes the place of any model that retraining is trying at the station."""
        slot = models.slot(station, candidate.card.kind)
        models.admit(station, slot.kind, candidate)
        if slot.serving == candidate.id:
            raise UserError(f"{candidate.id} already serves at {station}")
        active = self._gateway.active_models
        if not (active.user(slot.kind) and active.scored_signals(station)):
            raise UserError(
                f"no {slot.kind} model is scored at {station}: promote this one directly"
            )
        for each in models.at(station):
            if each.trial:
                each.end_shadow()
        slot.shadow = candidate.id
        return slot

    async def certificates(self, user: str, action: str, pem: str) -> str:
        settings, journal = self._gateway.settings, self._gateway.journal
        return await asyncio.to_thread(change_certificates, settings, journal, user, action, pem)

    async def unshadow(self, user: str, station: str, kind: str | None) -> str:
        def change(models: Models) -> str:
            slot = _only(models, station, kind, "a shadow", lambda slot: slot.has_shadow)
            dropped = slot.in_shadow or "the former model"
            slot.end_shadow()
            return f"{dropped} no longer runs in shadow at {station}"

        return await self.change(user, "unshadow", change)

    async def promote(
        self, user: str, station: str, kind: str | None, bundle: Any, force: bool
    ) -> str:
        scores = await self._gateway.ask(lambda _: self._gateway.active_models.shadow_scores())

        def change(models: Models) -> str:
            if bundle is None:
                slot = _only(models, station, kind, "a shadow", lambda slot: bool(slot.shadow))
                candidate = models.bundle(str(slot.shadow))
            else:
                candidate = _unpacked(bundle)
                slot = models.slot(station, candidate.card.kind)
                models.admit(station, slot.kind, candidate)
            if slot.served[-1:] == [candidate.id]:
                raise UserError(f"{candidate.id} already serves at {station}")
            proven = (slot.shadow, slot.trial) == (candidate.id, "proven")
            judged = bundle is None or self._gateway.active_models.displaces(slot)
            if judged and not (force or proven):
                targets = [target.name for target in candidate.card.targets]
                own = scores.get(shadow_name(slot, candidate.id), {})
                require_no_worse(candidate.id, own, targets)
            slot.promote(candidate.id)
            return f"{candidate.id} serves at {station}" + (", forced" if force else "")

        return await self.change(user, "promote", change)

    async def rollback(self, user: str, station: str, kind: str | None) -> str:
        def has_earlier(slot: Slot) -> bool:
            """The first bundle that outranked the station's others can give way to them again."""
            outranks = self._gateway.active_models.outranked_by(slot.kind) and not slot.configured
            return len(slot.served) > (0 if outranks or slot.trial == "probation" else 1)

        def change(models: Models) -> str:
            slot = _only(models, station, kind, "an earlier model", has_earlier)
            withdrawn = slot.serving
            slot.roll_back()
            if not slot.served:
                return f"{withdrawn} no longer serves at {station}"
            return f"{models.bundle(slot.served[-1]).id} serves again at {station}"

        return await self.change(user, "rollback", change)

    async def reset(self, user: str, station: str) -> str:
        gateway = self._gateway
        gateway.active_models.models.require_station(station)
        await gateway.ask(lambda _: gateway.engine_thread.renew(time.monotonic(), [Reset(station)]))
        done = f"the corrections learnt at {station} are forgotten"
        return await self._journalled(user, "reset", done)

    async def reload(self, user: str) -> str:
        if self._settings_file is None:
            raise UserError("this gateway has no settings file")
        settings = load_settings(self._settings_file)
        for key in _NEEDS_RESTART:
            if getattr(settings, key) != getattr(self._gateway.settings, key):
                raise UserError(f"a change to `{key}` needs a restart; the old settings stay")

        def change(models: Models) -> str:
            if models.faults:
                raise UserError(next(iter(models.faults.values())))
            return f"{self._settings_file} is in force"

        return await self.change(user, "reload", change, settings)

    async def add_results(self, user: str, results: list[Any]) -> str:
        gateway = self._gateway
        given = [Result(*result) for result in results]
        held = await gateway.ask(_held_stays)
        matched, done = await asyncio.to_thread(
            import_results, given, gateway.settings.state, gateway.journal, user, held
        )
        await gateway.ask(lambda engine: self._teach(engine, matched))
        # The results are safe. This is for what the online corrections have learnt from them.
        await asyncio.to_thread(gateway.journal.flush)
        return done

    def _teach(self, engine: Engine, matched: list[StoredResult]) -> None:
        """Results for stays that the engine still holds also reach the online corrections."""
        for result in matched:
            station = engine.shop.stations.get(result.station)
            for stay in (*station.gone, *station.stays.values()) if station else ():
                if (stay.heat, stay.began) == (result.heat, result.began):
                    old = stay.final(result.signal.removeprefix("end_"))
                    sampled = old.time if old else stay.ended or engine.shop.now
                    verdict = _VOID if result.value is None else GOOD
                    reading = Reading(
                        stay.station,
                        result.signal,
                        result.value,
                        sampled,
                        Kind.EVENT,
                        verdict,
                        stay.heat,
                    )
                    self._gateway.engine_thread.step([reading], time.monotonic())

    async def change(
        self,
        user: str,
        action: str,
        change: Callable[[Models], str],
        settings: Settings | None = None,
    ) -> str:
        """Build the new models beside the old, then swap between two scans: no tag has a gap."""
        gateway = self._gateway

        def prepare(settings: Settings) -> tuple[ActiveModels, str]:
            models = (
                Models(settings, gateway.demo)
                if action == "reload"
                else gateway.active_models.models.copy()
            )
            done = change(models)
            active_models = ActiveModels.build(settings, models)
            if active_models.engine.outputs.keys() != gateway.active_models.engine.outputs.keys():
                raise UserError("this changes the list of tags, which needs a restart")
            models.save()
            return active_models, done

        def swap(old: Engine) -> None:
            state = json.loads(json.dumps(old.save()))
            active_models.engine.shop.succeed(old.shop)
            active_models.take_over(state)
            gateway.active_models, gateway.settings, gateway.engine_thread.engine = (
                active_models,
                in_force,
                active_models.engine,
            )
            gateway.engine_thread.snapshot()
            gateway.engine_thread.renew(time.monotonic())

        async with self._one_at_a_time:
            in_force = settings or gateway.settings
            active_models, done = await asyncio.to_thread(prepare, in_force)
            await gateway.ask(swap)
        return await self._journalled(user, action, done)

    async def _journalled(self, user: str, action: str, done: str) -> str:
        await asyncio.to_thread(self._gateway.journal.confirm, user, action, done)
        return done


def _held_stays(engine: Engine) -> list[tuple[str, str, float]]:
    stays = (stay for station in engine.shop.stations.values() for stay in station.stays.values())
    return [(stay.station, stay.heat, stay.began) for stay in stays]


def _unpacked(sent: Any) -> Bundle:
    """The command sends the bundle itself, since the service cannot read people's folders."""
    networks = {name: base64.b64decode(text) for name, text in sent["networks"].items()}
    return Bundle.of(Card.model_validate(sent["card"]), networks)


def _only(
    models: Models, station: str, kind: str | None, what: str, has: Callable[[Slot], bool]
) -> Slot:
    models.require_station(station)
    found = [
        s
        for s in models.slots.values()
        if s.station == station and kind in (None, s.kind) and has(s)
    ]
    if not found:
        raise UserError(
            f"{station} has no {kind or 'model'} slot with {what}; see `meltgate status`"
        )
    if len(found) > 1:
        raise UserError(f"choose with --kind: {' or '.join(slot.kind for slot in found)}")
    return found[0]
