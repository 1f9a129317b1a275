"""A client's session: who it is, what it may do, and how much at a time."""

import sys
from collections.abc import Sized
from typing import Any

from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_session import InternalSession

from meltgate.opcua import limits
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.subscription import Subscriptions

_Codes = ua.StatusCodes


class Session(InternalSession):
    def __init__(self, shared: Any, peer: tuple[Any, ...]) -> None:
        # asyncua checks no subscription's owner, so each session gets a service of its own.
        subscriptions = Subscriptions(shared)
        # asyncua's `User` role is refused the services that add and delete nodes and references.
        super().__init__(
            shared, shared.aspace, subscriptions, peer, User(UserRole.User), external=True
        )
        self.subscriptions = subscriptions.subscriptions
        self.encrypted = False
        self._largest_response = sys.maxsize
        self.operator: str | None = None
        """The user's name, if an operator has logged in."""

    async def create_session(self, params: Any, sockname: Any = None) -> Any:
        self._require_room()
        result = await super().create_session(params, sockname)
        self.subscription_service.session_timeout_s = self.session_timeout
        result.MaxRequestMessageSize = limits.MESSAGE_BYTES
        self._largest_response = params.MaxResponseMessageSize or sys.maxsize
        return result

    def limit_responses(self, channel_bytes: int) -> int:
        """The tighter of the channel's limit and the session's. Bulk answers are split to fit."""
        self._largest_response = min(self._largest_response, channel_bytes)
        self.subscription_service.largest_response = self._largest_response
        return self._largest_response

    async def activate_session(self, params: Any, peer_certificate: bytes | None) -> Any:
        token, name, password = params.UserIdentityToken, None, ""
        if isinstance(token, ua.UserNameIdentityToken):
            try:
                name, password = self.iserver.decrypt_user_token(self, token)
            except Exception:
                raise ua.UaStatusCodeError(_Codes.BadIdentityTokenInvalid) from None
            name, password = name or "", password or ""
        operator = await self.iserver.access.log_in(self.encrypted, self.name[0], name, password)
        self._require_room()
        result = await super().activate_session(params, peer_certificate)
        self.operator = operator
        return result

    async def close_session(self, delete_subs: bool = True) -> None:
        """Subscriptions that outlived their session would be nobody's."""
        await super().close_session(True)

    async def write(self, params: Any) -> list[ua.StatusCode]:
        """Some of its standard nodes are writable."""
        return [ua.StatusCode(_Codes.BadNotWritable) for _ in params.NodesToWrite]

    async def read(self, params: Any) -> Any:
        """asyncua returns every timestamp that a value has, whichever were asked for."""
        _require_within(limits.NODES_PER_READ, params.NodesToRead)
        encoding.require_valid(stamps := params.TimestampsToReturn)
        values = await super().read(params)
        return [encoding.with_stamps(each, stamps) for each in values]

    async def browse(self, params: Any) -> Any:
        _require_within(limits.NODES_PER_BROWSE, params.NodesToBrowse)
        return await super().browse(params)

    async def translate_browsepaths_to_nodeids(self, params: Any) -> Any:
        _require_within(limits.NODES_PER_BROWSE, params)
        return await super().translate_browsepaths_to_nodeids(params)

    async def history_read(self, params: Any) -> Any:
        _require_within(limits.NODES_PER_HISTORY_READ, params.NodesToRead)
        encoding.require_valid(params.TimestampsToReturn)
        return await self.iserver.read_history(params, self._largest_response)

    async def create_monitored_items(self, params: Any) -> Any:
        _require_within(limits.NODES_PER_READ, params.ItemsToCreate)
        return await super().create_monitored_items(params)

    async def call(self, params: list[ua.CallMethodRequest]) -> list[ua.CallMethodResult]:
        _require_within(limits.METHODS_PER_CALL, params)
        return [await self._call(request) for request in params]

    async def _call(self, request: ua.CallMethodRequest) -> ua.CallMethodResult:
        try:
            if request.MethodId not in self.iserver.answers:
                known = request.MethodId in self.aspace
                raise ua.UaStatusCodeError(
                    _Codes.BadNotImplemented if known else _Codes.BadMethodInvalid
                )
            given = request.InputArguments or []
            declared = self.aspace[request.MethodId]
            if fault := self.iserver.method_service._input_arguments_error(declared, given):
                return fault
            answer = self.iserver.answers[request.MethodId]
            return await answer(self, request.ObjectId, [each.Value for each in given])
        except ua.UaStatusCodeError as error:
            return ua.CallMethodResult(ua.StatusCode(error.code))

    def _require_room(self) -> None:
        full = len(self.iserver.sessions) >= self.iserver.settings.max_sessions
        if full and not self.is_activated():
            raise ua.UaStatusCodeError(_Codes.BadTooManySessions)


def _require_within(limit: int, operations: Sized | None) -> None:
    """asyncua announces limits, and enforces none."""
    if not operations:
        raise ua.UaStatusCodeError(_Codes.BadNothingToDo)
    if len(operations) > limit:
        raise ua.UaStatusCodeError(_Codes.BadTooManyOperations)
