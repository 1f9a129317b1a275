import asyncio

import pytest

from meltgate.system.passwords import hashed
from opcua.rig import PASSWORD, Steered, new_identity


def running(gateway):
    asyncio.run(gateway.start(connect=False))
    yield gateway
    asyncio.run(gateway.stop())


@pytest.fixture(scope="session")
def users():
    known = hashed(PASSWORD)
    return {
        "shift": {"password_hash": known, "role": "operator"},
        "trend": {"password_hash": known},
    }


@pytest.fixture(scope="session")
def trusted(tmp_path_factory):
    return new_identity(tmp_path_factory.mktemp("client"))


@pytest.fixture(scope="session")
def _open(tmp_path_factory, users, trusted):
    gateway = Steered(tmp_path_factory.mktemp("open"), {"users": users})
    # Before the first start, as an installer would.
    asyncio.run(gateway.command("certs", "trust", trusted[0]))
    yield from running(gateway)


@pytest.fixture(scope="session")
def locked(tmp_path_factory, users, trusted):
    """A shared gateway that is as strict on loopback as it would be on a network.

    It runs the shipped predictors too.
    """
    gateway = Steered(
        tmp_path_factory.mktemp("locked"),
        {"allow_unencrypted": False, "users": users, "names": ["melt.example", "192.0.2.7"]},
        stations={"LF1": {"stage": "lf"}, "Caster1": {"stage": "caster"}},
        predictors={"puppet": {}},
    )
    asyncio.run(gateway.command("certs", "trust", trusted[0]))
    yield from running(gateway)


@pytest.fixture
async def gateway(_open):
    """A shared gateway with the default security, a client, and a new heat at 100 kWh."""
    async with _open.connected() as _open.client:
        _open.new_heat()
        await _open.shows("LF1.Value.HeatId", _open.heat)
        await _open.serve(100)
        yield _open
    _open.client = None
