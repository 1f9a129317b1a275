"""The manual's steps, each under the user that it names, with the permissions that systemd sets."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

from host.journals import START, T, add_heat, contents, open_journal, temperatures
from level2.plc import running
from meltgate.certificates import application_uri, own_certificate
from meltgate.system.ownership import as_owner
from support import GatewayProcess, patient

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for other users")
MEMBER, OUTSIDER, PASSWORD = 61_001, 61_002, "hunter2"


class Computer:
    """A folder into which meltgate has been installed as the manual says."""

    def __init__(self, root):
        self.root, self.state, self.home = root, root / "var/lib/meltgate", root / "home"
        for place in ("etc", "var/lib"):
            (root / place).mkdir(parents=True)
        self.config = root / "etc/meltgate/meltgate.toml"
        self._users = {"root": (0, "0", "077")}
        subprocess.run([*self.prefix("root"), "install", "--root", root], check=True)
        subprocess.run(["systemd-sysusers", f"--root={root}"], check=True)
        subprocess.run(
            ["systemd-tmpfiles", f"--root={root}", "--create", "meltgate.conf"], check=True
        )
        _, _, uid, gid, *_ = (root / "etc/passwd").read_text().split(":")
        self.service = int(uid), int(gid)
        self._users |= {
            "meltgate": (uid, gid, "027"),
            "member": (MEMBER, f"{MEMBER},{gid}", "022"),
            "outsider": (OUTSIDER, f"{OUTSIDER}", "022"),
        }
        self.home.mkdir()
        os.chown(self.home, MEMBER, MEMBER)
        self.config.write_text(f'state = "{self.state}"\nstations.LF1.stage = "lf"\n')

    def prefix(self, user):
        launcher = Path(__file__).with_name("as_user.py")
        return [sys.executable, launcher, *map(str, self._users[user])]

    async def run(self, user, *arguments, status=0):
        env = os.environ | {"MELTGATE_CONFIG": str(self.config), "HOME": str(self.home)}
        done = await asyncio.to_thread(
            subprocess.run,
            [*self.prefix(user), *map(str, arguments)],
            env=env | {"SUDO_USER": "melter"},
            cwd=self.home,
            input=PASSWORD,
            capture_output=True,
            text=True,
            start_new_session=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def not_the_services(self):
        """What the service could not replace, or its group not read."""
        found = {path: path.stat() for path in self.state.rglob("*")}
        return [p for p, s in found.items() if s[4:6] != self.service or not s.st_mode & 0o040]


@pytest.fixture
def computer():
    if not shutil.which("systemd-sysusers") and not os.environ.get("CI"):
        pytest.skip("systemd is not installed")
    with tempfile.TemporaryDirectory() as name:  # Only root may pass the folders above `tmp_path`.
        Path(name).chmod(0o755)
        yield Computer(Path(name))


class OneUser:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("gateway", PASSWORD) else None


@pytest.fixture
async def level2(computer, tmp_path):
    """Settings for a server that needs encryption and a password, which only root may read."""
    server = Server(user_manager=OneUser())
    await server.init()
    await server.set_application_uri(application_uri())
    certificate, key = own_certificate(tmp_path)
    await server.load_certificate(certificate)
    await server.load_private_key(key)
    server.set_security_policy([ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt])
    index = await server.register_namespace("urn:plant")
    await server.nodes.objects.add_variable(ua.NodeId("Heat", index), "Heat", "7")
    (password := computer.config.with_name("level2.password")).touch(0o600)
    password.write_text(f"{PASSWORD}\n")
    async with running(server):
        yield {
            "url": f"opc.tcp://127.0.0.1:{server.bserver.port}",
            "server_certificate": shutil.copy(certificate, computer.config.with_name("level2.der")),
            "user": "gateway",
            "password_credential": "level2",
            "tags": {"LF1": {"heat": f"ns={index};s=Heat"}},
        }


async def test_from_a_new_computer_to_a_spare(computer, level2, monkeypatch):
    run, state = computer.run, computer.state
    settings = {"state": state, "stations": {"LF1": {"stage": "lf"}}, "sources": {"level2": level2}}
    (credentials := computer.root / "credentials").mkdir()
    (credentials / "level2").write_text(PASSWORD)
    gateway = GatewayProcess(
        computer.config.parent, patient(settings), {"CREDENTIALS_DIRECTORY": str(credentials)}
    )
    trust = ["--server-certificate", level2["server_certificate"], "--user", "gateway"]
    assert "Heat" in await run("meltgate", "browse", level2["url"], *trust, "--state", state)
    certificate = own_certificate(state)[0].read_bytes()
    assert "is sound" in await run("root", "check", "--connect")
    assert "sudo" in await run("member", "check", "--connect", status=2)
    assert computer.not_the_services() == []

    async def use_as_member():
        assert "is sound" in await run("member", "check")
        await run("member", "export", "--out", "records")
        assert ",7,heat," in (computer.home / "records/events.csv").read_text()
        await run("member", "backup", "a.zip")
        with zipfile.ZipFile(computer.home / "a.zip") as packed:
            assert b"PRIVATE KEY" in packed.read("state/certificates/own.pem")

    monkeypatch.setattr("support.MELTGATE", computer.prefix("meltgate"))
    async with gateway:
        await gateway.shows("LF1.HeatId", "7")
        await run("member", "reset", "LF1")
        await use_as_member()
        assert "group" in await run("outsider", "backup", "b.zip", status=2)
    await use_as_member()

    for path in state.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    await run("root", "restore", "a.zip")
    assert computer.not_the_services() == []
    assert own_certificate(state)[0].read_bytes() == certificate
    await run("member", "export", "--out", "records")
    assert [action[1:3] for action in contents(state)["actions"]] == [(f"uid {MEMBER}", "reset")]


async def test_what_root_changes_in_a_stopped_gateway_stays_the_services(computer):
    with as_owner(computer.state), open_journal(computer.state) as journal:
        add_heat(journal, "7", START)
    (computer.home / "lab.csv").write_text(f"heat,{T}\n7,1580\n")
    for order in (["import", "lab.csv"], ["repair"]):
        assert "use sudo" in await computer.run("member", *order, status=2)
    await computer.run("root", "import", "lab.csv")
    await computer.run("root", "certs", "renew")
    with (computer.state / "journal.sqlite").open("r+b") as file:
        file.write(bytes(100))
    await computer.run("root", "repair")
    assert computer.not_the_services() == []
    assert temperatures(computer.state) == [1580]
    assert {action[1] for action in contents(computer.state)["actions"]} == {"melter"}
