"""Who is let in, and what nobody may do."""

import asyncio
import contextlib
import struct

import pytest
from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from meltgate.api import UserError
from meltgate.certificates import parse, thumbprint
from meltgate.journal import JournalReader
from meltgate.opcua.server import with_nodes
from meltgate.service.gateway import Gateway
from meltgate.settings import load_settings, validated
from meltgate.settings.opcua import OpcUaSettings
from opcua.rig import PASSWORD, Steered, bare_channel, new_identity, open_session, standard, tag
from support import meltgate, until

Errors = ua.uaerrors


async def endpoints(gateway):
    return await (await gateway.new_client()).connect_and_get_server_endpoints()


async def refused(error, gateway, *arguments, **options):
    with pytest.raises(error):
        async with gateway.connected(*arguments, **options):
            pass


async def test_a_strict_server_offers_only_encryption(locked):
    assert {each.SecurityMode.name for each in await endpoints(locked)} == {"SignAndEncrypt"}


@pytest.mark.parametrize(
    ("table", "modes"),
    [
        ({"host": "0.0.0.0"}, {"SignAndEncrypt"}),
        ({"host": "::"}, {"SignAndEncrypt"}),
        ({"host": "192.0.2.7"}, {"SignAndEncrypt"}),
        ({"host": "127.0.0.1.example"}, {"SignAndEncrypt"}),
        ({"host": "192.0.2.7", "allow_unencrypted": True}, {"SignAndEncrypt", "None_"}),
        ({}, {"SignAndEncrypt", "None_"}),
    ],
)
async def test_off_loopback_unencrypted_clients_need_a_setting(tmp_path, trusted, table, modes):
    """The server is built, and never listens."""
    settings = OpcUaSettings(**table)
    assert settings.takes_unencrypted == ("None_" in modes)
    if settings.host == "0.0.0.0":
        config = Steered(tmp_path, table, sources={}, predictors={}).config
        server, _ = await with_nodes(Gateway(load_settings(config)))
        await server.identify(parse(trusted[0].read_bytes(), ""), "key")
        assert {each.SecurityMode.name for each in await server.get_endpoints()} == modes


@pytest.mark.parametrize("claims_a_trusted_one", [False, True])
async def test_a_client_that_ignores_the_endpoints_gets_no_unencrypted_session(
    locked, trusted, claims_a_trusted_one
):
    claimed = trusted[0].read_bytes() if claims_a_trusted_one else None
    async with bare_channel(await locked.new_client()) as channel:
        with pytest.raises(Errors.BadSecurityPolicyRejected):
            await open_session(channel, certificate=claimed)
        with pytest.raises(Errors.BadUserAccessDenied):
            await channel.read_attributes([tag("LF1.Value")], ua.AttributeIds.Value)


async def test_a_trusted_certificate_is_useless_without_its_key(locked, trusted, tmp_path):
    await refused(ConnectionError, locked, (trusted[0], new_identity(tmp_path)[1]))


async def test_a_session_outlives_the_renewal_of_its_channels_keys(locked, trusted):
    async with locked.connected(trusted) as client:
        for _ in range(3):
            await client.open_secure_channel(renew=True)
            assert await standard(client, "Server_ServerStatus_State") == ua.ServerState.Running


async def test_signing_without_encrypting_is_refused(locked, trusted):
    client, ours = await locked.new_client(), locked.state / "certificates" / "own.der"
    mode = ua.MessageSecurityMode.Sign
    await client.set_security(SecurityPolicyBasic256Sha256, *trusted, None, ours, mode)
    with pytest.raises(ConnectionError):
        await client.connect()


async def test_trust_is_given_and_taken_away_without_a_restart(locked, tmp_path):
    stranger = new_identity(tmp_path)
    name = thumbprint(parse(stranger[0].read_bytes(), ""))
    for _ in range(2):
        await refused(Errors.BadCertificateUntrusted, locked, stranger)
    assert locked.log.count(f"meltgate certs trust {name}") == 1
    assert f"rejected  {name}" in await locked.command("certs", "list")

    await locked.command("certs", "trust", name[:8].lower())
    async with locked.connected(stranger) as client:
        assert await standard(client, "Server_ServerStatus_State") == ua.ServerState.Running
        transport = client.uaclient.protocol.transport
        await locked.command("certs", "untrust", name)
        await until(transport.is_closing)
    await refused(Errors.BadCertificateUntrusted, locked, stranger)

    def journalled():
        with JournalReader(locked.state) as journal:
            return [action for _, _, action, detail in journal.actions() if name in detail]

    await until(lambda: journalled() == ["untrust", "trust"])


async def test_only_the_right_password_logs_in_and_none_reaches_the_log(locked, trusted, users):
    for user, password in [("shift", "hunter2hunter2"), ("admin", "x"), (PASSWORD, PASSWORD)]:
        await refused(Errors.BadUserAccessDenied, locked, trusted, user, password)
    async with locked.connected(trusted, "shift") as client:
        assert await client.get_node(tag("LF1.HeatId")).read_data_type() == ua.NodeId(12)
    assert "the password of shift is wrong" in locked.log
    for secret in ("hunter2", PASSWORD, users["shift"]["password_hash"]):
        assert secret not in locked.log


async def test_no_password_is_invited_or_taken_without_encryption(gateway):
    (plain,) = (each for each in await endpoints(gateway) if each.SecurityMode.name == "None_")
    assert [each.TokenType.name for each in plain.UserIdentityTokens] == ["Anonymous"]
    token = ua.UserNameIdentityToken("username", "shift", PASSWORD.encode())
    async with bare_channel(await gateway.new_client()) as channel:
        with pytest.raises(Errors.BadIdentityTokenRejected):
            await open_session(channel, token=token)


async def test_a_hash_from_the_command_serves_a_gateway_that_requires_login(tmp_path, trusted):
    typed = f"{PASSWORD}\n" * 2
    printed = meltgate("hash-password", input=typed, start_new_session=True)
    (known,) = (word for word in printed.split() if word.startswith("scrypt"))
    gateway = Steered(tmp_path, {"require_login": True, "users": {"a": {"password_hash": known}}})
    await gateway.command("certs", "trust", trusted[0])
    await gateway.start(connect=False)
    try:
        await refused(Errors.BadSecurityPolicyRejected, gateway)
        async with bare_channel(await gateway.new_client()) as channel:
            with pytest.raises(Errors.BadSecurityPolicyRejected):
                await open_session(channel)
        assert "it does not encrypt, and require_login is on" in gateway.log
        assert "allow_unencrypted" not in gateway.log
        await refused(Errors.BadIdentityTokenRejected, gateway, trusted)
        async with gateway.connected(trusted, "a") as client:
            assert (await client.get_namespace_array())[2] == "urn:meltgate"
    finally:
        await gateway.stop()


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ({"users": {"a": {"password_hash": "hunter2"}}}, "not a hash"),
        ({"require_login": True}, "shut everyone out"),
        ({"host": ""}, "host"),
        ({"host": "opc.tcp://plc:4840"}, "bare host name"),
    ],
)
def test_an_unsafe_setting_is_explained_and_not_quoted(table, says, tmp_path):
    with pytest.raises(UserError, match=says) as raised:
        validated(OpcUaSettings, table, "[opcua]", tmp_path)
    assert "hunter2" not in str(raised.value)


async def test_not_even_an_operator_can_write_or_change_the_nodes(gateway, trusted):
    async with gateway.connected(trusted, "shift") as operator:
        for client in (gateway.client, operator):
            value = client.get_node(tag("LF1.Value"))
            with pytest.raises(Errors.BadNotWritable):
                await value.write_value(ua.Variant(1.0, ua.VariantType.Float))
            with pytest.raises(Errors.BadNotWritable):
                flag = ua.ObjectIds.Server_ServerDiagnostics_EnabledFlag
                await client.get_node(flag).write_value(True)
            with pytest.raises(Errors.BadUserAccessDenied):
                await client.nodes.objects.add_variable(2, "Mine", 1.0)
            with pytest.raises(Errors.BadUserAccessDenied):
                await client.delete_nodes([value])
    assert await gateway.value("LF1.Value") == 100


async def test_a_service_that_is_lacking_is_not_called_forbidden(gateway, trusted):
    async with gateway.connected(trusted, "shift") as operator:
        for client in (gateway.client, operator):
            send = client.uaclient.protocol.send_request
            for lacking in (ua.SetTriggeringRequest, ua.QueryFirstRequest, ua.CancelRequest):
                with pytest.raises(Errors.BadServiceUnsupported):
                    await send(lacking(), 30)
            with pytest.raises(Errors.BadUserAccessDenied):
                await send(ua.HistoryUpdateRequest(), 30)


async def test_no_other_server_can_be_registered(gateway):
    other = ua.RegisteredServer("urn:other", ServerNames=[ua.LocalizedText("other")])
    async with bare_channel(await gateway.new_client()) as channel:
        with pytest.raises(Errors.BadServiceUnsupported):
            await channel.register_server(other)


async def test_a_session_cannot_be_taken_over_from_another_channel(gateway):
    theirs = gateway.client.uaclient.protocol.authentication_token
    async with bare_channel(await gateway.new_client()) as channel:
        channel.protocol.authentication_token = theirs
        with pytest.raises(Errors.BadSessionIdInvalid):
            await channel.activate_session(ua.ActivateSessionParameters())


async def test_an_oversized_chunk_ends_the_connection_before_it_is_all_there(gateway):
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
    writer.write(b"HELF" + struct.pack("<I", 10**9) + bytes(100_000))
    with contextlib.closing(writer), contextlib.suppress(ConnectionResetError):
        async with asyncio.timeout(20):
            assert await reader.read() == b""
    assert await gateway.quality("LF1.Value") == "good"
