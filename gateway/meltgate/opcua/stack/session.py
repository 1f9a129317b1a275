"""A client's session: who it is, what it may do, and how much at a time."""

from collections.abc import Sized
from typing import Any

from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_session import InternalSession

from meltgate.opcua import limits
from meltgate.opcua.stack.subscription import Subscriptions

_Codes = ua.StatusCodes


class Session(InternalSession):
    def __init__(self, core: Any, peer: tuple[Any, ...]) -> None:
        # It checks no subscription's owner. With a service to itself, a session sees only its own.
        subscriptions = Subscriptions(core)
        # Its `User` role is refused the services that add and delete nodes and references.
        super().__init__(core, core.aspace, subscriptions, peer, User(UserRole.User), external=True)
        self.subscriptions = subscriptions.subscriptions
        self.encrypted = False
        self.operator: str | None = None
        """The user's name, if an operator has logged in."""

    async def create_session(self, params: Any, sockname: Any = None) -> Any:
        self._require_room()
        result = await super().create_session(params, sockname)
        self.subscription_service.session_timeout_s = self.session_timeout
        result.MaxRequestMessageSize = limits.MESSAGE_BYTES
        return result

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
        _require_within(limits.NODES_PER_READ, params.NodesToRead)
        return await super().read(params)

    async def browse(self, params: Any) -> Any:
        _require_within(limits.NODES_PER_BROWSE, params.NodesToBrowse)
        return await super().browse(params)

    async def translate_browsepaths_to_nodeids(self, params: Any) -> Any:
        _require_within(limits.NODES_PER_BROWSE, params)
        return await super().translate_browsepaths_to_nodeids(params)

    async def history_read(self, params: Any) -> Any:
        _require_within(limits.NODES_PER_HISTORY_READ, params.NodesToRead)
        return await self.iserver.read_history(params)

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
    """It announces limits, and enforces none."""
    if not operations:
        raise ua.UaStatusCodeError(_Codes.BadNothingToDo)
    if len(operations) > limit:
        raise ua.UaStatusCodeError(_Codes.BadTooManyOperations)
