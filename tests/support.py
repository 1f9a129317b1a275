"""Running the real gateway as a user would, and waiting on what it does."""

import asyncio
import contextlib
import inspect
import json
import os
import socket
import subprocess
import sys
import time

from asyncua import Client, ua

MELTGATE = [sys.executable, "-m", "meltgate"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def meltgate(*arguments, status=0, **options):
    """Run a command in a process of its own, and return all that it printed."""
    done = subprocess.run(
        [*MELTGATE, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


async def until(condition, timeout_s=60, wanted=None):
    """Poll a function, plain or async, until it gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while True:
        result = condition()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, f"still false: {wanted or inspect.getsource(condition)}"
        await asyncio.sleep(0.01)


def toml(value):
    """Any nest of settings as one inline TOML value."""
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{toml(str(key))} = {toml(each)}" for key, each in value.items()) + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, default=str, ensure_ascii=False)


class GatewayProcess:
    """`meltgate run` on loopback, with its settings, state and log in a folder.

    As an async context it starts the gateway, waits for READY and connects `client`.
    """

    def __init__(self, folder, settings, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.env = folder, free_port(), env or {}
        self.config, self.state = folder / "meltgate.toml", folder / "state"
        self.url = f"opc.tcp://127.0.0.1:{self.port}"
        self.process = self.client = self._systemd = None
        self._notices = []
        self.configure(settings)

    def configure(self, settings):
        settings = settings | {"opcua": settings.get("opcua", {}) | {"port": self.port}}
        self.config.write_text("".join(f"{key} = {toml(each)}\n" for key, each in settings.items()))

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def notices(self):
        """Every line that the gateway has sent to systemd since it was last started."""
        with contextlib.suppress(BlockingIOError):
            while self._systemd is not None:
                self._notices += self._systemd.recv(65536).decode().splitlines()
        return self._notices

    async def start(self, connect=True):
        await self.stop()
        self._notices, self._systemd = [], socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._systemd.bind("")
        self._systemd.setblocking(False)
        env = (
            os.environ
            | self.env
            | {"NOTIFY_SOCKET": "@" + self._systemd.getsockname()[1:].decode()}
        )
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*MELTGATE, "run", "--config", self.config], env=env, stderr=log
            )
        await until(lambda: "READY=1" in self.notices or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.log
        if connect:
            await self.connect()

    async def connect(self):
        self.client = Client(self.url, timeout=30, watchdog_intervall=30)
        await self.client.connect()

    async def stop(self, kill=False):
        if self.client is not None:
            with contextlib.suppress(Exception):
                await self.client.disconnect()
            self.client = None
        if self.process is not None and self.process.poll() is None:
            self.process.kill() if kill else self.process.terminate()
            await asyncio.to_thread(self.process.wait)
        if self._systemd is not None:
            self._notices, _ = self.notices, self._systemd.close()
            self._systemd = None

    async def command(self, *arguments, status=0):
        """A `meltgate` command, given this gateway's settings."""
        env = os.environ | self.env
        return await asyncio.to_thread(
            meltgate, *arguments, "--config", self.config, status=status, env=env
        )

    async def read(self, *tags):
        """The DataValue of each tag, all from one request."""
        return await self.client.read_attributes([self.node(tag) for tag in tags])

    async def value(self, tag):
        return (await self.read(tag))[0].Value.Value

    async def quality(self, tag):
        return quality_of((await self.read(tag))[0])

    async def shows(self, tag, value):
        async def equal():
            return await self.value(tag) == value

        await until(equal, wanted=f"{tag} = {value!r}")

    async def beats(self, count):
        """Wait until so many more ticks have been through the engine."""
        wanted = await self.value("Gateway.Heartbeat") + count

        async def beaten():
            return await self.value("Gateway.Heartbeat") >= wanted

        await until(beaten)

    async def turns(self, tag, quality):
        async def equal():
            return await self.quality(tag) == quality

        await until(equal, wanted=f"{tag} is {quality}")

    def node(self, tag):
        return self.client.get_node(ua.NodeId(tag, 2))

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            await self.stop(kill=True)
            raise
        return self

    async def __aexit__(self, failed, *_):
        await self.stop()
        if failed:
            print(self.log)


def quality_of(data):
    return (
        "good" if data.StatusCode.is_good() else "bad" if data.StatusCode.is_bad() else "uncertain"
    )


def patient(settings, **level2):
    """The same settings with time-outs that a busy test machine does not trip."""
    settings["sources"]["level2"] |= {"timeout_s": 60, "heartbeat_s": 60} | level2
    return settings | {"deadline_s": 20, "stuck_s": 120}
