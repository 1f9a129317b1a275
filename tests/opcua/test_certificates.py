"""The gateway's own certificate, and the lists of its clients'."""

from datetime import UTC, datetime, timedelta

import pytest
from asyncua import ua
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from meltgate.api import UserError
from meltgate.certificates import TrustList, load_own, names_in, own_paths, parse, thumbprint
from meltgate.journal import JournalReader
from meltgate.opcua.access import AccessControl
from meltgate.settings.opcua import OpcUaSettings
from opcua.rig import Steered, new_identity, standard


def signed(key_file, days, name="plc", uri="urn:first-pc:meltgate"):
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
        builder.not_valid_before(now - timedelta(days=9))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(names, critical=False)
        .sign(key, hashes.SHA256())
    )


def der(certificate):
    return certificate.public_bytes(serialization.Encoding.DER)


async def test_the_certificate_names_the_server_as_clients_know_it(locked):
    endpoint, *_ = await (await locked.new_client()).connect_and_get_server_endpoints()
    names = {str(name.value) for name in names_in(parse(endpoint.ServerCertificate, ""))}
    assert names >= {endpoint.Server.ApplicationUri, "127.0.0.1", "melt.example", "192.0.2.7"}
    assert own_paths(locked.state)[1].stat().st_mode & 0o077 == 0


async def test_an_expiring_certificate_is_kept_and_warned_of_until_it_is_renewed(tmp_path):
    gateway = Steered(tmp_path)
    path, key = new_identity(gateway.state)
    path.write_bytes(old := der(signed(key, days=30)))
    async with gateway:
        await gateway.shows("Gateway.CertificateFault", True)
        await gateway.shows("Gateway.Healthy", True)
        assert gateway.log.count("certificate expires on") == 1
        assert path.read_bytes() == old
        assert await standard(gateway.client, "Server_ServerArray") == ["urn:first-pc:meltgate"]
        assert "from its next start" in await gateway.command("certs", "renew")
    assert load_own(gateway.state, [])[0].not_valid_after_utc.year > datetime.now(UTC).year + 8
    assert path.with_stem("previous").read_bytes() == old
    with JournalReader(gateway.state) as journal:
        assert [action for _, _, action, _ in journal.actions()] == ["renew"]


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
            access.admit(last, "plc")
    clients = TrustList(tmp_path)
    assert len(clients.listed(clients.rejected)) == len(caplog.messages) == 50
    assert clients.find(clients.rejected, thumbprint(last)) == last
    assert all(message.isprintable() for message in caplog.messages)


def test_a_certificate_that_is_out_of_date_is_neither_trusted_nor_admitted(tmp_path, trusted):
    clients, expired = TrustList(tmp_path), signed(trusted[1], days=-1)
    with pytest.raises(UserError, match="out of date"):
        clients.trust(expired)
    clients.trusted.mkdir(parents=True)
    (clients.trusted / f"{thumbprint(expired)}.der").write_bytes(der(expired))
    with pytest.raises(ua.uaerrors.BadCertificateTimeInvalid):
        AccessControl(OpcUaSettings(), tmp_path).admit(expired, "plc")


async def test_certs_says_what_it_cannot_use(locked):
    assert "no DER or PEM" in await locked.command("certs", "trust", locked.config, status=2)
    assert "at least 8 digits" in await locked.command("certs", "untrust", "", status=2)
