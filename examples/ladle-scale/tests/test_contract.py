import asyncio
import contextlib

from meltgate_ladle_scale import WEIGHT
from meltgate_ladle_scale.predictor import MinutesLeft
from meltgate_ladle_scale.source import LadleScale

from meltgate.testing import PredictorContract, SourceContract, made_up_scans


class TestMinutesLeft(PredictorContract):
    plugin = MinutesLeft

    def scans(self):
        def scale(station, share):
            return {WEIGHT: 200 - 195 * share} if station == "Caster1" else {}

        return made_up_scans(self.site, extra=scale)


class TestLadleScale(SourceContract):
    plugin = LadleScale

    @contextlib.asynccontextmanager
    async def equipment(self):
        async def indicate(reader, writer):
            with contextlib.closing(writer):
                writer.write(b"000\r\n150000\r\n")
                await reader.read()

        async with await asyncio.start_server(indicate, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            yield {"station": "Caster1", "host": "127.0.0.1", "port": port}
