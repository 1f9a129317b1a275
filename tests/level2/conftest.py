import pytest_asyncio

from level2.plc import Cable, Plc, open_server, running


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server():
    async with running(await open_server()) as started:
        yield started


@pytest_asyncio.fixture(loop_scope="module")
async def plc(server):
    return Plc(server)


@pytest_asyncio.fixture(loop_scope="module")
async def cable(server):
    relay = Cable(server.bserver.port)
    await relay.plug_in()
    yield relay
    await relay.pull_out()
