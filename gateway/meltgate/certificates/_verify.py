"""Deciding whether a peer's certificate is trusted: by itself, or through an authority."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID

from meltgate.certificates._x509 import (
    MALFORMED,
    RevocationList,
    extension,
    in_date,
    names_in,
    printable,
    subject,
    validity,
)
from meltgate.errors import UserError

Role = Literal["client", "server"]
_PURPOSES = {"client": ExtendedKeyUsageOID.CLIENT_AUTH, "server": ExtendedKeyUsageOID.SERVER_AUTH}
UNKNOWN = "BadCertificateUntrusted"


class Untrusted(Exception):
    """The text goes on from "its certificate …". `status` names the OPC UA status code."""

    def __init__(self, status: str, why: str) -> None:
        super().__init__(why)
        self.status = status


class Authorities:
    """Trusted authorities, and revocation lists whose signatures have been checked."""

    def __init__(
        self, certificates: Sequence[x509.Certificate], lists: Iterable[RevocationList]
    ) -> None:
        self.certificates, self.lists = list(certificates), list(lists)
        self._revoked = {
            (each.issuer, entry.serial_number) for each in self.lists for entry in each
        }

    def verify(
        self, chain: Sequence[x509.Certificate], role: Role, *, pinned: bool, host: str = ""
    ) -> None:
        """Raise `Untrusted` unless the peer whose certificate begins `chain` may be trusted.

        A `pinned` certificate is trusted by itself, until it is revoked. Any other that a server
        shows must name its `host`, since the authority also signs for every other machine.
        """
        peer = chain[0]
        if not in_date(peer):
            why = f"is out of date: it is valid {validity(peer)}"
            raise Untrusted("BadCertificateTimeInvalid", why)
        try:
            if pinned or peer in self.certificates:
                self._require_unrevoked([peer])
                return
            self._require_unrevoked(self._path(chain))
            require_strong_key(peer)
            _require_role(peer, role)
            if role == "server" and not _names(peer, host):
                raise Untrusted("BadCertificateHostNameInvalid", f"does not name {host}")
        except MALFORMED:
            raise Untrusted("BadCertificateInvalid", "cannot be read") from None

    def overdue(self) -> list[str]:
        """The lists that should have been replaced by now. They still apply."""
        names, now = {each.subject for each in self.certificates}, datetime.now(UTC)
        return [
            f"the revocation list of {printable(each.issuer)} was due for renewal on {due:%Y-%m-%d}"
            for each in self.lists
            if each.issuer in names and (due := each.next_update_utc) and due < now
        ]

    def _path(self, chain: Sequence[x509.Certificate]) -> list[x509.Certificate]:
        """From the peer to a trusted authority."""
        issuers = {each.issuer for each in chain}
        if not any(each.subject in issuers for each in self.certificates):
            raise Untrusted(UNKNOWN, "is not trusted")
        # The default policies are the web's, which refuse most of what a plant's authority issues.
        anything, either = verification.ExtensionPolicy.permit_all(), verification.Criticality
        issuer = anything.require_present(
            x509.BasicConstraints, either.AGNOSTIC, _may_issue
        ).may_be_present(x509.KeyUsage, either.AGNOSTIC, _may_sign)
        verifier = (
            verification.PolicyBuilder()
            .store(verification.Store(self.certificates))
            .extension_policies(ca_policy=issuer, ee_policy=anything)
            .build_client_verifier()
        )
        try:
            return verifier.verify(chain[0], list(chain[1:])).chain
        except verification.VerificationError:
            for each in (*self.certificates, *chain[1:]):
                if each.subject in issuers and not in_date(each):
                    why = f"depends on {subject(each)}, which is valid only {validity(each)}"
                    raise Untrusted("BadCertificateIssuerTimeInvalid", why) from None
            why = "is not trusted: no sound chain of signatures leads to a trusted authority"
            raise Untrusted(UNKNOWN, why) from None

    def _require_unrevoked(self, path: list[x509.Certificate]) -> None:
        """A path ends at the first trusted authority, which one above it may have revoked."""
        for each in path:  # It grows on the way.
            if (each.issuer, each.serial_number) not in self._revoked:
                path += [a for a in self.certificates if a.subject == each.issuer and a not in path]
            elif each is path[0]:
                raise Untrusted("BadCertificateRevoked", "has been revoked")
            else:
                why = f"depends on {subject(each)}, which has been revoked"
                raise Untrusted("BadCertificateIssuerRevoked", why)


def signer_of(listed: RevocationList, authorities: Iterable[x509.Certificate]) -> x509.Certificate:
    """The authority whose list this is. Raises if it is nobody's, or only part of a list."""
    name = f"the revocation list of {printable(listed.issuer)}"
    if extension(listed, x509.DeltaCRLIndicator):
        raise UserError(f"{name} holds only recent changes: give the full list")
    for each in authorities:
        if each.subject == listed.issuer and listed.is_signature_valid(each.public_key()):  # type: ignore[arg-type]
            return each
    raise UserError(f"{name} is not signed by a trusted authority: trust that one first")


def require_strong_key(certificate: x509.Certificate) -> None:
    key = certificate.public_key()
    if not isinstance(key, rsa.RSAPublicKey) or key.key_size < 2048:
        raise Untrusted("BadCertificatePolicyCheckFailed", "needs an RSA key of at least 2048 bits")


def general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _names(certificate: x509.Certificate, host: str) -> bool:
    """Some tools write an address as if it were a host name."""
    names = [n for n in names_in(certificate) if isinstance(n, x509.DNSName | x509.IPAddress)]
    return str(general_name(host).value).lower() in {str(name.value).lower() for name in names}


def _require_role(certificate: x509.Certificate, role: Role) -> None:
    purposes = extension(certificate, x509.ExtendedKeyUsage)
    if purposes and {_PURPOSES[role], ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}.isdisjoint(
        purposes
    ):
        raise Untrusted("BadCertificateUseNotAllowed", f"was not issued for a {role}")


def _may_issue(_policy: object, _issuer: object, constraints: x509.BasicConstraints) -> None:
    if not constraints.ca:
        raise ValueError("the issuer is no authority")


def _may_sign(_policy: object, _issuer: object, usage: x509.KeyUsage | None) -> None:
    if usage is not None and not usage.key_cert_sign:
        raise ValueError("the issuer's key may not sign certificates")
