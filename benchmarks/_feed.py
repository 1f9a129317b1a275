"""A source plugin that takes scans from a benchmark, far faster than an OPC UA server sends them.

The simulator stays in the benchmark's process, so that none of its memory counts as the gateway's.
"""

import asyncio
import os
import pickle
from pathlib import Path

from meltgate.api import Section, Source


class FeedSettings(Section):
    socket: Path


class FeedSource(Source):
    Settings = FeedSettings
    feeds = ()
    silence_s = patience_s = 600

    def __init__(self, settings, site):
        self._socket = settings.socket

    async def scans(self, clock):
        reader, writer = await asyncio.open_unix_connection(self._socket)
        try:
            while size := int.from_bytes(await reader.readexactly(4)):
                yield pickle.loads(await reader.readexactly(size))
        finally:
            writer.close()


def install(folder):
    """Offer the plugin, as `feed`, to a gateway that is started with the environment returned."""
    package = folder / "feed-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: feed\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[meltgate.sources]\nfeed = {__name__}:FeedSource\n")
    places = folder, Path(__file__).parent.parent, os.environ.get("PYTHONPATH", "")
    return {"PYTHONPATH": os.pathsep.join(map(str, places))}


async def send(writer, scan):
    packed = pickle.dumps(scan)
    writer.write(len(packed).to_bytes(4) + packed)
    await writer.drain()
