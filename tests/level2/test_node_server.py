"""The source against node-opcua, a stack that shares no code with ours."""

import asyncio
import contextlib
import json
import tomllib
from asyncio.subprocess import PIPE

from level2.plc import Cable
from level2.rig import Listener, Resumer, source_for
from meltgate.certificates import own_certificate
from support import free_port, meltgate, until

BINS = {f"bin_{n}": f"nsu=urn:plant;s=Bin{n}" for n in range(40)}
TAGS = BINS | {
    "heat": "nsu=urn:plant;s=Heat",
    "phase": {"node": "nsu=urn:plant;s=State", "phases": {"10": "waiting", "20": "treating"}},
    "energy_kwh": {"node": "ns=2;s=EnergyMWh", "scale": 1000},
    "lime_kg": "nsu=urn:plant;s=Absent",
    "probe_temperature_c": {
        "node": "nsu=urn:plant;s=Probe",
        "trigger": "nsu=urn:plant;s=ProbeCount",
    },
}


@contextlib.asynccontextmanager
async def serving(command):
    """Yields the server's certificate, and a function that sets its tags."""
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
    try:
        while not (line := (await process.stdout.readline()).decode()).startswith("listening"):
            assert line, "the server ended before it listened"
        yield (
            line.removeprefix("listening").strip(),
            lambda **values: process.stdin.write(json.dumps(values).encode() + b"\n"),
        )
    finally:
        process.stdin.close()
        await process.communicate()


async def test_an_encrypted_server_with_tight_limits_feeds_us_across_a_restart(node, tmp_path):
    port, state = free_port(), tmp_path / "state"
    command = node("level2_server.js", port, tmp_path / "pki", own_certificate(state)[0])
    url = f"opc.tcp://127.0.0.1:{port}"
    async with contextlib.AsyncExitStack() as listening:
        async with serving([*command, "urn:plant", "urn:other"]) as (certificate, write):
            login = {"server_certificate": certificate, "user": "gateway", "password": "s3cret"}
            settings = {"url": url, "heartbeat": "nsu=urn:plant;s=Beat", "tags": {"LF1": TAGS}}

            async with Listener(source_for(settings | login, state=tmp_path / "new")) as stranger:
                await stranger.fails("have the server trust")
            wrong = source_for(settings | login | {"password": "guess"}, state=state)
            async with Listener(wrong) as guesser:
                await guesser.fails("check the user and password")
            assert stranger.scans == guesser.scans == []

            heard = Listener(source_for(settings | login, state=state))
            await listening.enter_async_context(heard)
            await heard.shows("energy_kwh", 1500)
            write(Heat=4712, State=20, EnergyMWh=0)
            await heard.shows("heat", 4712)
            for count in (1, 2):
                write(Probe=1580, ProbeCount=count)
                await until(lambda count=count: len(heard.probes()) == count)
            write(EnergyMWh=0.25)
            await heard.shows("energy_kwh", 250)
            assert (heard.faults, heard.shop.stations["LF1"].stay.phase) == ([], "treating")

        async with serving([*command, "urn:other", "urn:plant"]):
            await heard.shows("heat", 4711)
            listed = await asyncio.to_thread(
                meltgate,
                *("browse", url, "plant", "bin3", "--user", "gateway", "--state", state),
                *("--server-certificate", certificate),
                input="s3cret\n",
                start_new_session=True,  # With no terminal, the password is read from the input.
            )

    assert heard.probes() == [("4712", 1580)] * 2
    assert heard.values("energy_kwh") == [1500, 0, 250, 1500]
    assert all(heard.values(name) == [n, n] for n, name in enumerate(BINS))
    assert [r.verdict.bad for r in heard.readings("lime_kg")] == [True, True]
    tags = tomllib.loads("\n".join(line for line in listed.splitlines() if "nsu=" in line))
    assert tags == {f"Bin{n}": BINS[f"bin_{n}"] for n in (3, *range(30, 40))}


async def test_its_queues_and_then_its_history_fill_our_outages(node, tmp_path):
    port, state = free_port(), tmp_path / "state"
    command = node("level2_server.js", port, tmp_path / "pki", own_certificate(state)[0])
    async with serving([*command, "urn:plant"]) as (certificate, write):
        await (cable := Cable(port)).plug_in()
        settings = {"url": cable.url, "heartbeat": "nsu=urn:plant;s=Beat", "tags": {"LF1": TAGS}}
        settings |= {"server_certificate": certificate, "user": "gateway", "password": "s3cret"}
        direct = source_for(settings | {"url": f"opc.tcp://127.0.0.1:{port}"}, state=state)

        async def probe(*counts):
            for count in counts:
                write(Probe=1580, ProbeCount=count, EnergyMWh=count / 4)
                await until(lambda count=count: len(witness.probes()) == count)

        async with Listener(direct) as witness:
            async with Resumer(source_for(settings, state=state)) as heard:
                await heard.lives(1), await witness.lives(1)
                write(Heat=4712, State=20, EnergyMWh=0)
                await heard.shows("heat", 4712)
                await cable.pull_out()
                await probe(1, 2)
                await cable.plug_in()
                await heard.shows("energy_kwh", 500)
                assert heard.source._last.link.resumed
            await probe(3, 4)
            async with heard.restart(source_for(settings, state=state)):
                await heard.shows("energy_kwh", 1000)
                await until(lambda: len(heard.probes()) >= 4)
        await cable.pull_out()
    assert heard.probes() == [("4712", 1580)] * 4
    assert heard.stay.gap_ended is None
