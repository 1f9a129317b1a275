"""NodeIds as text."""

import base64
import re
import struct

from asyncua import ua

_OPAQUE = re.compile(r"((?:nsu?=[^;]*;)?b=)(0x.*)")
_HEX = re.compile(r"0x([0-9a-fA-F]{2})+")


def parse(text: str) -> ua.NodeId:
    """asyncua takes every opaque id that begins with `0x` for hex, though base64 may begin so."""
    try:
        opaque = _OPAQUE.fullmatch(text)
        if opaque and not _HEX.fullmatch(opaque[2]):
            text = f"{opaque[1]}0x{base64.b64decode(opaque[2], validate=True).hex()}"
        node = ua.NodeId.from_string(text)
        node.to_binary()
    except (ua.UaError, struct.error, ValueError):
        raise ValueError(
            f"{text!r} is no NodeId: write it like nsu=urn:plant;s=LF1.Energy or ns=3;i=1001"
        ) from None
    return node


def identifier(node: ua.NodeId) -> str:
    """The part after the namespace, in a form that `parse` reads back."""
    if not isinstance(node.Identifier, bytes):
        return str(ua.NodeId(node.Identifier).to_string())
    text = base64.b64encode(node.Identifier).decode()
    return f"b=0x{node.Identifier.hex()}" if _HEX.fullmatch(text) else f"b={text}"
