"""An OPC UA alarm (part 9) for each alarm tag, with Acknowledge and ConditionRefresh."""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from asyncua import ua

from meltgate.api import GOOD, Estimate, Output, Shape, Verdict
from meltgate.journal import Journal
from meltgate.opcua.events import EventFields, alarm_event, refresh_mark
from meltgate.opcua.nodes import node_id
from meltgate.opcua.stack import Server, Session
from meltgate.opcua.values import status_of

_Codes, _Ids = ua.StatusCodes, ua.ObjectIds
REWORD_S = 10.0
"""A message that holds a changing number would otherwise flood the operator's list."""
_MAX_COMMENT = 500
_OCCURRENCE_BYTES = 8


@dataclass(frozen=True)
class _State:
    active: bool = False
    acknowledged: bool = True
    occurrence: bytes = b""
    """Starts each EventId of one raising, so that an old id acknowledges no later raising."""
    heat: str = ""
    verdict: Verdict = GOOD
    raised_for: str = ""
    operator: str = ""
    comment: str = ""

    @property
    def retained(self) -> bool:
        return self.active or not self.acknowledged

    @property
    def message(self) -> str:
        if self.verdict.bad:
            return f"{self.raised_for} (now unknown: {self.verdict.reason})"
        if self.active:
            return self.raised_for
        doubt = "" if self.verdict.good else f" (uncertain: {self.verdict.reason})"
        return f"cleared: {self.raised_for}{doubt}"

    def after(self, estimate: Estimate, description: str) -> "_State":
        verdict = estimate.verdict
        if verdict.bad:  # Not knowing is no reason to clear an alarm.
            return replace(self, verdict=verdict)
        if not estimate.value:
            return replace(self, active=False, verdict=verdict)
        raised_for = verdict.reason or description
        if self.active and estimate.heat == self.heat:
            return replace(self, verdict=verdict, raised_for=raised_for)
        occurrence = secrets.token_bytes(_OCCURRENCE_BYTES)
        return _State(True, False, occurrence, estimate.heat, verdict, raised_for)


@dataclass
class _Alarm:
    output: Output
    state: _State = _State()
    told: _State = _State()
    """What subscribers last heard, and in which event."""
    event: EventFields = field(default_factory=EventFields)
    told_at: float = 0.0

    @property
    def condition(self) -> ua.NodeId:
        return node_id(f"{self.output.tag}.Condition")

    @property
    def has_news(self) -> bool:
        new, old = self.state, self.told
        if new == old or not (new.retained or old.retained):
            return False
        reworded = replace(old, verdict=new.verdict, raised_for=new.raised_for) == new
        if reworded and new.verdict.quality == old.verdict.quality:
            return time.monotonic() - self.told_at >= REWORD_S
        return True


class Alarms:
    def __init__(self, server: Server, outputs: Mapping[str, Output], journal: Journal) -> None:
        self._server, self._journal = server, journal
        self._alarms = {t: _Alarm(o) for t, o in outputs.items() if o.shape is Shape.ALARM}
        server.answer(ua.NodeId(_Ids.AcknowledgeableConditionType_Acknowledge), self._acknowledge)
        server.answer(ua.NodeId(_Ids.ConditionType_ConditionRefresh), self._refresh)
        server.answer(ua.NodeId(_Ids.ConditionType_ConditionRefresh2), self._refresh)

    async def show(self, estimates: Iterable[Estimate]) -> None:
        for estimate in estimates:
            if alarm := self._alarms.get(estimate.tag):
                alarm.state = alarm.state.after(estimate, alarm.output.description)
                self._tell(alarm)

    def catch_up(self) -> None:
        """Send the messages that were held back."""
        for alarm in self._alarms.values():
            self._tell(alarm)

    def _tell(self, alarm: _Alarm) -> None:
        if not alarm.has_news:
            return
        state = alarm.told = alarm.state
        alarm.told_at = time.monotonic()
        alarm.event = alarm_event(
            state.occurrence + secrets.token_bytes(8),
            alarm.output.tag,
            alarm.condition,
            state.message,
            status_of(state.verdict),
            active=state.active,
            acknowledged=state.acknowledged,
            operator=state.operator,
            comment=state.comment,
        )
        for subscription in self._server.subscriptions():
            subscription.items.announce(alarm.event)

    async def _acknowledge(
        self, session: Session, condition: ua.NodeId, given: list[Any]
    ) -> ua.CallMethodResult:
        event_id, comment = given
        alarm = next((a for a in self._alarms.values() if a.condition == condition), None)
        if session.operator is None:
            raise ua.UaStatusCodeError(_Codes.BadUserAccessDenied)
        if alarm is None:
            raise ua.UaStatusCodeError(_Codes.BadNodeIdInvalid)
        if not event_id or event_id[:_OCCURRENCE_BYTES] != alarm.state.occurrence:
            raise ua.UaStatusCodeError(_Codes.BadEventIdUnknown)
        if alarm.state.acknowledged:
            raise ua.UaStatusCodeError(_Codes.BadConditionBranchAlreadyAcked)
        text = (getattr(comment, "Text", None) or "")[:_MAX_COMMENT]
        detail = f"{alarm.output.tag}: {alarm.state.message}" + (f"; {text!r}" if text else "")
        self._journal.add_action(session.operator, "acknowledge", detail)
        alarm.state = replace(
            alarm.state, acknowledged=True, operator=session.operator, comment=text
        )
        self._tell(alarm)
        return ua.CallMethodResult()

    async def _refresh(
        self, session: Session, _: ua.NodeId, given: list[Any]
    ) -> ua.CallMethodResult:
        number, item = [*given, None][:2]
        if not isinstance(number, int) or number not in session.subscriptions:
            raise ua.UaStatusCodeError(_Codes.BadSubscriptionIdInvalid)
        items = session.subscriptions[number].items
        if item is not None and not (isinstance(item, int) and item in items):
            raise ua.UaStatusCodeError(_Codes.BadMonitoredItemIdInvalid)
        items.announce(refresh_mark(_Ids.RefreshStartEventType), item, filtered=False)
        for alarm in self._alarms.values():
            if alarm.told.retained:
                items.announce(alarm.event, item)
        items.announce(refresh_mark(_Ids.RefreshEndEventType), item, filtered=False)
        return ua.CallMethodResult()
