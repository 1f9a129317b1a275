"""The `[web]` table."""

from pydantic import Field

from meltgate.api import Section


class WebSettings(Section):
    enabled: bool = True
    """Whether to serve the pages, `/metrics` and `/healthz`, and to keep the heats' reports."""
    host: str = "127.0.0.1"
    """The address to listen on. The pages are read-only, but have no log-in and no encryption."""
    port: int = Field(0, ge=0, le=65535)
    """0 takes a free port and keeps it from one start to the next. `meltgate status` shows it."""
