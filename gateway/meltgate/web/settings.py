"""The `[web]` table."""

from pydantic import Field

from meltgate.api import Section


class WebSettings(Section):
    enabled: bool = True
    """Whether to serve the status page, `/metrics` and `/healthz`."""
    host: str = "127.0.0.1"
    """The address to listen on. The page is read-only, but has no log-in and no encryption."""
    port: int = Field(0, ge=0, le=65535)
    """0 takes a free port, which `meltgate status` shows."""
