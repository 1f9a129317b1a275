"""Serving the status page."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from meltgate.service.gateway import Gateway


@asynccontextmanager
async def serving(gateway: Gateway) -> AsyncIterator[None]:
    yield
