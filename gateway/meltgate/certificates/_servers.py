"""Verifying a server that the gateway connects to."""

from pathlib import Path

from cryptography import x509

from meltgate.certificates._trust import TrustList
from meltgate.certificates._verify import UNKNOWN, Authorities, Untrusted, signer_of
from meltgate.certificates._x509 import is_authority, parse_all, subject, thumbprint
from meltgate.errors import UserError


def verify_server(shown: bytes, host: str, trusted: Path, state: Path) -> x509.Certificate:
    """The server's own certificate, out of the DER certificate or chain that it has `shown`.

    The file `trusted` holds either the certificates of servers, which are trusted as they are, or
    only authorities, whose servers must name `host`. The revocation lists in that file apply, and
    so do those that `meltgate certs trust` has put in the `state` folder.

    Raises `Untrusted`, with a whole sentence, if the server is refused; and `UserError` if a file
    cannot be used.
    """
    try:
        given = parse_all(trusted.read_bytes(), trusted)
    except OSError as error:
        raise UserError(f"{trusted}: {error.strerror}") from None
    if not given.certificates:
        raise UserError(f"{trusted} holds a revocation list, and no certificate")
    for listed in given.revocation_lists:
        signer_of(listed, given.certificates)
    servers = [each for each in given.certificates if not is_authority(each)]
    authorities = Authorities(
        [each for each in given.certificates if each not in servers],
        [*given.revocation_lists, *TrustList(state).load_authorities().lists],
    )
    try:
        server, *issuers = parse_all(shown, "its offer").certificates
    except (UserError, ValueError):
        raise Untrusted("BadCertificateInvalid", "the server shows no certificate") from None
    try:
        if servers and server not in servers:
            raise Untrusted(UNKNOWN, f"is not the one in {trusted}")
        authorities.verify([server, *issuers], "server", pinned=bool(servers), host=host)
    except Untrusted as refusal:
        whose = f"the server's certificate ({subject(server)}, thumbprint {thumbprint(server)})"
        raise Untrusted(refusal.status, f"{whose} {refusal}") from None
    return server
