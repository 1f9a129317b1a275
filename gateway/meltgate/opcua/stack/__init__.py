"""asyncua 2.2's server, with every workaround that it needs and the reason beside each.

Nothing outside this package relies on asyncua's private names. One module mends each layer, and
"it" in a docstring is asyncua, left to itself.
"""

from meltgate.opcua.stack.server import Server
from meltgate.opcua.stack.session import Session

__all__ = ["Server", "Session"]
