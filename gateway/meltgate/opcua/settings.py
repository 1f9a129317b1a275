"""The `[opcua]` table."""

from pydantic import Field

from meltgate.api import Section


class OpcUaSettings(Section):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(4840, ge=1, le=65535)
    """The TCP port."""
