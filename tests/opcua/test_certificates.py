"""The gateway's own certificate, and the lists of its clients'."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from authority import Authority, rsa_key, saved_key
from meltgate.api import UserError
from meltgate.certificates import (
    OwnCertificates,
    TrustList,
    der,
    load_own,
    names_in,
    own_paths,
    parse,
    renew,
    renew_when_due,
    switch,
    thumbprint,
    warning_about,
)
from meltgate.journal import JournalReader
from meltgate.opcua.access import AccessControl
from meltgate.settings.opcua import OpcUaSettings
from meltgate.system.files import write_whole
from opcua.rig import Steered, new_identity, standard
from support import until


def signed(key_file, days, name="plc", uri="urn:first-pc:meltgate", begins=-9):
    """A certificate that ends in so many days."""
    key = serialization.load_pem_private_key(
        key_file.read_bytes(), None, unsafe_skip_rsa_key_validation=True
    )
    subject, now = x509.Name([x509.NameAttribute(x509.OID_COMMON_NAME, name)]), datetime.now(UTC)
    names = x509.SubjectAlternativeName([x509.UniformResourceIdentifier(uri)])
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), x509.random_serial_number()
    )
    return (
        builder.not_valid_before(now + timedelta(days=begins))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(names, critical=False)
        .sign(key, hashes.SHA256())
    )


async def test_the_certificate_names_the_server_as_clients_know_it(locked):
    endpoint, *_ = await (await locked.new_client()).connect_and_get_server_endpoints()
    names = {str(name.value) for name in names_in(parse(endpoint.ServerCertificate, ""))}
    assert names >= {endpoint.Server.ApplicationUri, "127.0.0.1", "melt.example", "192.0.2.7"}
    assert own_paths(locked.state)[1].stat().st_mode & 0o037 == 0


def installed(state, days):
    """Give the gateway a certificate of its own that ends in so many days."""
    path, key = own_paths(state)
    path.parent.mkdir(parents=True)
    path.write_bytes(der(certificate := signed(saved_key(key, rsa_key("gateway")), days)))
    return certificate


async def offered(gateway):
    endpoint, *_ = await (await gateway.new_client()).connect_and_get_server_endpoints()
    return parse(endpoint.ServerCertificate, "")


async def test_a_successor_is_announced_and_then_used_with_no_client_cut_off(tmp_path, trusted):
    async def reads_knowing(certificate):
        client = await gateway.new_client()
        await client.set_security(SecurityPolicyBasic256Sha256, *trusted, None, der(certificate))
        async with client:
            return await standard(client, "Server_ServerArray")

    gateway = Steered(tmp_path)
    old = installed(gateway.state, days=30)
    TrustList(gateway.state).trust_client(parse(trusted[0].read_bytes(), ""))
    async with gateway, gateway.connected(trusted) as early:
        await gateway.shows("Gateway.CertificateFault", True)
        await gateway.shows("Gateway.Healthy", True)
        assert gateway.log.count("certificate expires on") == 1
        assert "next.der" in gateway.log
        successor = OwnCertificates.read(gateway.state).next
        assert await offered(gateway) == old
        assert await reads_knowing(successor) == ["urn:first-pc:meltgate"]

        await gateway.command("certs", "switch")
        await gateway.shows("Gateway.CertificateFault", False)
        assert await offered(gateway) == successor
        assert await reads_knowing(old) == await standard(early, "Server_ServerArray")
    assert successor.not_valid_after_utc.year > datetime.now(UTC).year + 8
    with JournalReader(gateway.state) as journal:
        assert sorted(action for _, _, action, _ in journal.actions()) == ["renew", "switch"]


async def test_at_expiry_the_running_gateway_switches_unasked_and_says_so(tmp_path):
    gateway = Steered(tmp_path)
    installed(gateway.state, days=30)
    async with gateway:
        successor, (path, key) = OwnCertificates.read(gateway.state).next, own_paths(gateway.state)
        write_whole(path, der(signed(key, days=1 / 86_400)))
        await until(lambda: "has been renewed: every peer must now trust" in gateway.log)
        assert await offered(gateway) == successor
        await gateway.shows("Gateway.CertificateFault", True)
        week_ago = time.time() - 7.1 * 86_400
        os.utime(path.with_stem("previous"), (week_ago, week_ago))
        await gateway.shows("Gateway.CertificateFault", False)


def test_a_renewal_by_a_clock_that_had_leapt_ahead_is_undone(tmp_path):
    old, (path, key) = installed(tmp_path, days=900), own_paths(tmp_path)
    assert renew_when_due(tmp_path, []) == ""
    path.rename(path.with_stem("previous"))
    path.write_bytes(der(signed(key, days=9000, begins=5000)))
    assert "the clock has gone back" in renew_when_due(tmp_path, [])
    assert OwnCertificates.read(tmp_path) == (old, None, None)


def test_a_certificate_from_an_authority_is_never_replaced_by_our_own(tmp_path):
    installed(tmp_path, days=30)
    own_paths(tmp_path)[0].write_bytes(der(issued := Authority().issue(key=rsa_key("gateway"))))
    assert renew_when_due(tmp_path, []) == ""
    assert "have its authority issue a new one" in warning_about(issued, tmp_path, [])
    with pytest.raises(UserError, match="no next certificate"):
        switch(tmp_path)


def test_renewing_by_hand_changes_the_key_and_keeps_the_old_pair(tmp_path):
    old = installed(tmp_path, days=30)
    renew_when_due(tmp_path, [])
    renew(tmp_path, [])
    new, path = load_own(tmp_path, [])[0], own_paths(tmp_path)[0]
    assert new.public_key() != old.public_key()
    assert path.with_stem("previous").read_bytes() == der(old)
    assert not path.with_stem("next").exists()
    assert "and restart" in warning_about(old, tmp_path, [])


async def test_a_damaged_key_stops_a_strict_gateway_and_only_alarms_an_open_one(tmp_path):
    gateway = Steered(tmp_path, {"allow_unencrypted": False})
    new_identity(gateway.state)[1].write_text("damaged")
    assert "meltgate certs renew" in await gateway.command("run", status=2)
    async with Steered(tmp_path) as gateway:
        await gateway.shows("Gateway.CertificateFault", True)
        await gateway.serve(100)


def test_rejected_certificates_are_bounded_and_their_names_stay_text(tmp_path, trusted, caplog):
    access = AccessControl(OpcUaSettings(), tmp_path)
    for number in range(60):
        last = signed(trusted[1], 5, f"\x1b[2J\n{number}")
        with pytest.raises(ua.uaerrors.BadCertificateUntrusted):
            access.admit([last], "plc")
    clients = TrustList(tmp_path)
    assert len(clients.listed(clients.rejected)) == len(caplog.messages) == 50
    assert clients.find(thumbprint(last), clients.rejected) == last
    assert all(message.isprintable() for message in caplog.messages)


def test_a_certificate_that_is_out_of_date_is_neither_trusted_nor_admitted(tmp_path, trusted):
    clients, expired = TrustList(tmp_path), signed(trusted[1], days=-1)
    with pytest.raises(UserError, match="out of date"):
        clients.trust_client(expired)
    clients.trusted.mkdir(parents=True)
    (clients.trusted / f"{thumbprint(expired)}.der").write_bytes(der(expired))
    with pytest.raises(ua.uaerrors.BadCertificateTimeInvalid):
        AccessControl(OpcUaSettings(), tmp_path).admit([expired], "plc")


async def test_certs_says_what_it_cannot_use(locked):
    assert "no DER or PEM" in await locked.command("certs", "trust", locked.config, status=2)
    assert "at least 8 digits" in await locked.command("certs", "untrust", "", status=2)
