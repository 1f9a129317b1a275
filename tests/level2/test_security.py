"""The source knows its server, and keeps its secrets."""

import asyncio
import logging
import traceback

import pytest
import pytest_asyncio
from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole
from pydantic import ValidationError

from level2.plc import running
from level2.rig import Listener, source_for
from meltgate.api import UserError
from meltgate.certificates import application_uri, own_certificate
from meltgate_plugins.level2.security import password
from meltgate_plugins.level2.settings import Connection
from support import meltgate

pytestmark = pytest.mark.asyncio(loop_scope="module")
SECRET = "hunter2-хх"


class OneUser:
    def __init__(self):
        self.attempts = 0

    def get_user(self, iserver, username=None, password=None, certificate=None):
        self.attempts += 1
        return User(UserRole.User) if (username, password) == ("gateway", SECRET) else None


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: tmp_path_factory.mktemp(name) for name in ("server", "gateway")}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(folders):
    secured = Server(user_manager=OneUser())
    await secured.init()
    await secured.set_application_uri(application_uri())
    certificate, key = own_certificate(folders["server"])
    await secured.load_certificate(certificate)
    await secured.load_private_key(key)
    secured.set_security_policy([ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt])
    async with running(secured):
        yield secured


@pytest.fixture
def listener(plc, folders):
    def build(trusting="server", **login):
        trust = {"server_certificate": own_certificate(folders[trusting])[0]} if trusting else {}
        settings = plc.settings(heat={}) | trust | login
        return Listener(source_for(settings, state=folders["gateway"]))

    return build


async def test_a_credential_logs_in_and_reaches_no_log(
    plc, listener, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.CRITICAL, "asyncua.server")
    caplog.handler.setLevel(logging.DEBUG)
    (tmp_path / "level2").write_text(SECRET + "\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    await plc.write(heat="7")
    async with listener(user="gateway", password_credential="level2") as heard:
        await heard.shows("heat", "7")
    async with listener(user="nobody", password=SECRET) as refused:
        await refused.fails("check the user and password")
    assert "hunter2" not in f"{caplog.text} {refused.faults} {vars(refused.source)}"
    assert "UserNameIdentityToken" not in caplog.text


async def test_a_server_with_another_certificate_is_not_even_sent_the_password(server, listener):
    before = server.iserver.user_manager.attempts
    async with listener(trusting="gateway", user="gateway", password=SECRET) as heard:
        await heard.fails("is not the one in")
    assert (heard.scans, server.iserver.user_manager.attempts) == ([], before)


async def test_an_unencrypted_attempt_on_an_encrypted_server_says_what_to_set(listener):
    async with listener(trusting=None) as heard:
        await heard.fails("set server_certificate")


async def test_browse_saves_the_servers_certificate_but_replaces_none(plc, folders, tmp_path):
    command = ("browse", plc.url, "--save-certificate", tmp_path / "plc.der")
    assert "thumbprint" in await asyncio.to_thread(meltgate, *command)
    assert (tmp_path / "plc.der").read_bytes() == own_certificate(folders["server"])[0].read_bytes()
    assert "File exists" in await asyncio.to_thread(meltgate, *command, status=2)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({}, "set server_certificate"),
        ({"security": "none", "user": "a", "password": SECRET}, "only sent encrypted"),
        ({"security": "none", "server_certificate": "plc.der"}, "cannot check"),
        ({"security": "none", "password": SECRET}, "give user"),
        ({"url": f"opc.tcp://a:{SECRET}@127.0.0.1"}, "not in the url"),
        ({"url": f"opc.tcp://127.0.0.1:{SECRET}"}, "write the url like"),
        ({"url": "http://127.0.0.1"}, "write the url like"),
    ],
)
async def test_unsafe_settings_are_refused_without_quoting_a_secret(given, complaint):
    with pytest.raises(ValidationError, match=complaint) as refusal:
        Connection(**{"url": "opc.tcp://plc.invalid"} | given)
    assert "hunter2" not in str(refusal.value)


async def test_only_loopback_or_an_explicit_setting_allows_an_unencrypted_link():
    assert not Connection(url="opc.tcp://[::1]").encrypted
    assert not Connection(url="opc.tcp://plc.invalid", security="none").encrypted
    assert Connection(url="opc.tcp://localhost", server_certificate="plc.der").encrypted


async def test_an_unreadable_credential_is_named_but_not_quoted(tmp_path, monkeypatch):
    (tmp_path / "level2").write_bytes(SECRET.encode("cp1251"))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    with pytest.raises(UserError, match="LoadCredential=level2") as refusal:
        password(Connection(url="opc.tcp://127.0.0.1", user="a", password_credential="level2"))
    assert "0xf5" not in "".join(traceback.format_exception(refusal.value))
