"""Taking a retrained bundle through its shadow, its promotion and its probation."""

from collections.abc import Callable

from meltgate.api import UserError
from meltgate.bundles import Bundle
from meltgate.service.evidence import judge_candidate, judge_predecessor
from meltgate.service.gateway import Gateway
from meltgate.service.models import Models, Slot
from meltgate.service.orders import Orders

USER = "retraining"
"""Who the journal says took these steps."""


class Trials:
    """Each step is one write of the slots, so a kill leaves it done or not done."""

    def __init__(self, gateway: Gateway, orders: Orders) -> None:
        self._gateway, self._orders = gateway, orders

    async def begin(self, station: str, bundle: Bundle, note: str) -> None:
        def change(models: Models) -> str:
            if any(slot.shadow and not slot.trial for slot in models.at(station)):
                raise UserError(f"an operator's shadow runs at {station}")
            slot = self._orders.put_in_shadow(models, station, bundle)
            slot.trial = "candidate"
            return f"{bundle.id} runs in shadow at {station}, {note}"

        await self._orders.change(USER, "shadow", change)

    async def review(self, slot: Slot) -> str:
        """Take the step that the scores call for. Returns where the trial stands, if it goes on."""
        gateway, station = self._gateway, slot.station
        scores, fault = await gateway.ask(lambda _: gateway.active_models.trial(slot))
        newcomer = slot.shadow or slot.served[-1]
        targets = [t.name for t in gateway.active_models.models.bundle(newcomer).card.targets]
        if slot.trial == "probation":
            outcome, reason = judge_predecessor(scores, targets)
            if outcome == "better":
                done = f"{newcomer} is withdrawn at {station}, as the former model did better on "
                await self._step(slot, "rollback", Slot.roll_back, done + reason)
            elif outcome == "alike" or fault:
                done = f"{newcomer} stays in service at {station} after {reason} of probation"
                await self._step(slot, "unshadow", Slot.end_shadow, done)
            return f"{newcomer} is on probation: {reason} so far"
        outcome, reason = judge_candidate(scores, targets)
        if fault or outcome in ("worse", "alike"):
            done = f"{newcomer} is dropped at {station}: {fault or reason}"
            await self._step(slot, "unshadow", Slot.end_shadow, done)
        elif outcome == "better" and gateway.settings.retraining.promotes_at(station):
            done = f"{newcomer} serves at {station}, as it did better on {reason}"
            await self._step(slot, "promote", _promote_on_probation, done)
        elif outcome == "better":
            done = f"{newcomer} did better on {reason}. `meltgate promote {station}` serves it"
            if slot.trial != "proven":
                await self._step(slot, "recommend", _mark_proven, done)
            return done
        return f"{newcomer} is on trial: {reason}"

    async def _step(self, slot: Slot, action: str, step: Callable[[Slot], None], done: str) -> None:
        def change(models: Models) -> str:
            present = models.slot(slot.station, slot.kind)
            if present != slot:
                raise UserError(f"an operator has changed the models at {slot.station} meanwhile")
            step(present)
            return done

        await self._orders.change(USER, action, change)


def _promote_on_probation(slot: Slot) -> None:
    slot.promote(str(slot.shadow))
    slot.trial = "probation"


def _mark_proven(slot: Slot) -> None:
    slot.trial = "proven"
