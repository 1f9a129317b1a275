"""Trust through a certificate authority, for clients and for servers."""

import subprocess

import pytest
from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from authority import CLIENT, SERVER, Authority, pem, rsa_key, saved, saved_key
from meltgate.api import UserError
from meltgate.certificates import (
    TrustList,
    Untrusted,
    der,
    is_authority,
    parse,
    parse_all,
    thumbprint,
    verify_server,
)
from opcua.rig import standard
from support import until


def as_client(folder, chain, trusted):
    trust_list = TrustList(folder)
    trust_list.trust_authorities(*parse_all(pem(*trusted), ""))
    trust_list.verify_client(chain)


def as_server(folder, chain, trusted, host="127.0.0.1"):
    file = saved(folder / "trusted.pem", *trusted)
    assert verify_server(b"".join(map(der, chain)), host, file, folder) == chain[0]


def outcome(check, *arguments):
    try:
        check(*arguments)
    except Untrusted as refusal:
        return refusal.status.removeprefix("BadCertificate")
    return "Good"


def cases():
    """What the peer sends, what is trusted, and the outcome."""
    root = Authority("Root")
    shop = Authority("Melt shop", root)
    line = Authority("Line 1", shop)
    lapsed, mere_plc = Authority("Lapsed", root, days=-1), Authority("PLC", root, ca=False)
    top, middle, low = root.certificate, shop.certificate, line.certificate
    direct, deep, deeper = root.issue(), shop.issue(), line.issue()
    return {
        "signed by the root": ([direct], [top], "Good"),
        "another is revoked": ([direct], [top, root.revoke(root.issue())], "Good"),
        "sends its issuer": ([deep, middle], [top], "Good"),
        "its issuer is trusted": ([deep], [middle], "Good"),
        "its issuer is unknown": ([deep], [top], "Untrusted"),
        "sends a root of its own": ([direct, top], [Authority().certificate], "Untrusted"),
        "a namesake signed it": ([Authority("Root").issue()], [top], "Untrusted"),
        "a peer signed it": ([mere_plc.issue(), mere_plc.certificate], [top], "Untrusted"),
        "expired": ([root.issue(days=-1)], [top], "TimeInvalid"),
        "its issuer expired": ([lapsed.issue(), lapsed.certificate], [top], "IssuerTimeInvalid"),
        "a short key": ([root.issue(key=rsa_key("", 1024))], [top], "PolicyCheckFailed"),
        "revoked": ([direct], [top, root.revoke(direct)], "Revoked"),
        "revoked by an overdue list": ([direct], [top, root.revoke(direct, days=-1)], "Revoked"),
        "not on an overdue list": ([direct], [top, root.revoke(days=-1)], "Good"),
        "its issuer is revoked": ([deep, middle], [top, root.revoke(middle)], "IssuerRevoked"),
        "a trusted issuer further up is revoked": (
            [deeper],
            [top, middle, low, root.revoke(middle)],
            "IssuerRevoked",
        ),
    }


CASES = cases()


@pytest.mark.parametrize("check", [as_client, as_server])
@pytest.mark.parametrize("case", CASES)
def test_a_peer_needs_a_sound_unrevoked_chain_to_a_trusted_authority(tmp_path, check, case):
    chain, trusted, expected = CASES[case]
    assert outcome(check, tmp_path, chain, trusted) == expected


def test_an_authoritys_certificate_serves_only_its_role_and_its_host(tmp_path):
    ca = Authority()

    def judged(check, *host, **issued):
        return outcome(check, tmp_path, [ca.issue(**issued)], [ca.certificate], *host)

    assert judged(as_client, roles=[SERVER]) == judged(as_server, roles=[CLIENT]) == "UseNotAllowed"
    assert judged(as_server, host="192.0.2.7") == "HostNameInvalid"
    assert judged(as_server, "level2.example", host="Level2.Example") == "Good"


def test_a_file_with_a_servers_certificate_trusts_that_server_alone_until_revoked(tmp_path):
    ca = Authority()
    server, other = ca.issue(host="elsewhere"), ca.issue()
    assert outcome(as_server, tmp_path, [server], [server, ca.certificate]) == "Good"
    assert outcome(as_server, tmp_path, [other], [server, ca.certificate]) == "Untrusted"
    TrustList(tmp_path).trust_authorities([ca.certificate], [ca.revoke(server)])
    assert outcome(as_server, tmp_path, [server], [server]) == "Revoked"


def test_a_list_that_is_forged_partial_or_older_changes_nothing(tmp_path):
    ca, trust_list = Authority(), TrustList(tmp_path)
    plc, earlier = ca.issue(), ca.revoke()
    trust_list.trust_authorities([ca.certificate], [ca.revoke(plc)])
    for listed, says in [
        (Authority().revoke(), "not signed by a trusted authority"),
        (ca.revoke(delta=True), "give the full list"),
        (earlier, "older than the one in use"),
    ]:
        with pytest.raises(UserError, match=says):
            trust_list.trust_authorities([], [listed])
        assert outcome(trust_list.verify_client, [plc]) == "Revoked"
    with pytest.raises(UserError, match="has been revoked"):
        trust_list.trust_client(plc)
    with pytest.raises(UserError, match="not signed by a trusted authority"):
        as_server(tmp_path, [plc], [ca.certificate, Authority().revoke()])


def test_a_damaged_list_shuts_out_only_those_that_it_might_name(tmp_path, trusted):
    ca, trust_list, own = Authority(), TrustList(tmp_path), parse(trusted[0].read_bytes(), "")
    trust_list.trust_client(own)
    trust_list.trust_authorities([ca.certificate], [ca.revoke()])
    (file,) = trust_list.revoked.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert outcome(trust_list.verify_client, [ca.issue()]) == "RevocationUnknown"
    assert outcome(trust_list.verify_client, [own]) == "Good"
    trust_list.trust_authorities([], [ca.revoke()])
    assert outcome(trust_list.verify_client, [ca.issue()]) == "Good"


def test_what_openssl_issues_by_default_is_understood(tmp_path):
    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)

    def made(name):
        return parse((tmp_path / name).read_bytes(), name)

    saved_key(tmp_path / "ca.key", rsa_key("authority"))
    saved_key(tmp_path / "plc.key", rsa_key("peer"))
    (tmp_path / "names").write_text("subjectAltName=URI:urn:plc,IP:127.0.0.1")
    openssl("req -x509 -key ca.key -subj /CN=CA -out ca.pem")
    openssl("req -new -key plc.key -subj /CN=plc -out plc.csr")
    openssl("x509 -req -in plc.csr -CA ca.pem -CAkey ca.key -extfile names -out plc.pem")
    openssl("req -x509 -key plc.key -subj /CN=hmi -addext subjectAltName=URI:urn:hmi -out hmi.pem")
    assert is_authority(made("ca.pem"))
    assert not is_authority(made("hmi.pem"))
    for check in (as_client, as_server):
        assert outcome(check, tmp_path, [made("plc.pem")], [made("ca.pem")]) == "Good"


async def test_an_authority_lets_its_clients_in_until_it_revokes_them(locked, tmp_path):
    root = Authority("Root")
    shop = Authority("Melt shop", root)
    plc, key = shop.issue(), saved_key(tmp_path / "key.pem", rsa_key("peer"))

    async def connect():
        client = await locked.new_client()
        await client.set_security(
            SecurityPolicyBasic256Sha256,
            saved(tmp_path / "plc.pem", plc),
            key,
            server_certificate=locked.state / "certificates" / "own.der",
            certificate_chain=[saved(tmp_path / "shop.pem", shop.certificate)],
        )
        await client.connect()
        return client

    async def is_cut_off():
        try:
            await standard(client, "Server_ServiceLevel")
        except (OSError, ua.UaError):
            return True

    with pytest.raises(ua.uaerrors.BadCertificateUntrusted):
        await connect()
    said = await locked.command("certs", "trust", saved(tmp_path / "ca.pem", root.certificate))
    assert "no revocation list here yet" in said
    client = await connect()
    assert not await is_cut_off()

    (tmp_path / "root.crl").write_bytes(der(root.revoke(shop.certificate, days=-1)))
    assert "1 revoked" in await locked.command("certs", "trust", tmp_path / "root.crl")
    await until(is_cut_off)
    await client.disconnect()
    with pytest.raises(ua.uaerrors.BadCertificateIssuerRevoked):
        await connect()
    await until(lambda: "the revocation list of CN=Root was due for renewal" in locked.log)
    listed = await locked.command("certs", "list")
    assert f"authority {thumbprint(root.certificate)}" in listed
    assert "revoked   1 by CN=Root" in listed

    await locked.command("certs", "untrust", thumbprint(root.certificate))
    with pytest.raises(ua.uaerrors.BadCertificateUntrusted):
        await connect()


async def test_a_rejected_client_never_becomes_an_authority(locked):
    posing, trust_list = Authority("HMI", key=rsa_key("authority")), TrustList(locked.state)
    assert outcome(trust_list.verify_client, [posing.certificate]) == "Untrusted"
    await locked.command("certs", "trust", thumbprint(posing.certificate))
    assert outcome(trust_list.verify_client, [posing.certificate]) == "Good"
    assert outcome(trust_list.verify_client, [posing.issue()]) == "Untrusted"
