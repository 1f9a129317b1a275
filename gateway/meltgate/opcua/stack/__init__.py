"""asyncua 2.2's server, with every workaround that it needs and the reason beside each.

No other part of the server uses asyncua's private names. One module mends each layer. Where a
docstring says what asyncua does, that is the fault which the method mends.
"""

from meltgate.opcua.stack.server import Server
from meltgate.opcua.stack.session import Session

__all__ = ["Server", "Session"]
