"""Passing calls on to the predictors that declared the methods."""

import functools
import logging
from typing import Any

from asyncua import ua

from meltgate.api import Argument, Method, UserError
from meltgate.opcua.nodes import ARGUMENT_TYPES, node_id
from meltgate.opcua.stack import Server, Session
from meltgate.opcua.values import variant
from meltgate.service.gateway import Gateway

_Codes = ua.StatusCodes
_log = logging.getLogger(__name__)


def answer_methods(server: Server, gateway: Gateway) -> None:
    for _, method in gateway.methods.values():
        server.answer(node_id(method.tag), functools.partial(_answer, gateway, method))


async def _answer(
    gateway: Gateway, method: Method, session: Session, owner: ua.NodeId, given: list[Any]
) -> ua.CallMethodResult:
    fits = [_fits(*pair) for pair in zip(method.inputs, given, strict=True)]
    if not all(fits):
        each = [ua.StatusCode(_Codes.Good if fit else _Codes.BadTypeMismatch) for fit in fits]
        return ua.CallMethodResult(ua.StatusCode(_Codes.BadInvalidArgument), each)
    try:
        answers = await gateway.call(method.tag, given)
        outputs = [_output(*pair) for pair in zip(method.outputs, answers, strict=True)]
    except UserError as error:
        # A failed call may have no outputs, so the reason travels as a diagnostic.
        why = [ua.DiagnosticInfo(AdditionalInfo=str(error))] * len(given)
        each = [ua.StatusCode(_Codes.BadInvalidArgument)] * len(given)
        return ua.CallMethodResult(ua.StatusCode(_Codes.BadInvalidArgument), each, why)
    except Exception:
        _log.exception("%s failed", method.tag)
        return ua.CallMethodResult(ua.StatusCode(_Codes.BadInternalError))
    return ua.CallMethodResult(OutputArguments=outputs)


def _fits(argument: Argument, value: Any) -> bool:
    """Types have been checked, but not nulls and arrays."""
    return value is not None and isinstance(value, list) == argument.array


def _output(argument: Argument, value: Any) -> ua.Variant:
    kind = ARGUMENT_TYPES[argument.type]
    if argument.array:
        return ua.Variant([variant(each, kind).Value for each in value], kind, is_array=True)
    return variant(value, kind)
