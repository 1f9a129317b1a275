"""Reading certificates and revocation lists, which anyone may have made."""

import re
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding

from meltgate.errors import UserError

RevocationList = x509.CertificateRevocationList
MALFORMED = (
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)
"""What `cryptography` raises. It decodes a field only when that field is first used."""
_PEM_BLOCK = re.compile(
    rb"-----BEGIN (?:X509 )?(CERTIFICATE|CRL)-----.*?(?:-----END [^-]+-----|\Z)", re.DOTALL
)
_DER_START = (b"\x30\x81", b"\x30\x82", b"\x30\x83")
_Extension = TypeVar("_Extension", bound=x509.ExtensionType)


class Contents(NamedTuple):
    """What one file or one message holds, in its order."""

    certificates: list[x509.Certificate]
    revocation_lists: list[RevocationList]

    def as_pem(self) -> str:
        return "".join(each.public_bytes(Encoding.PEM).decode() for part in self for each in part)


def parse_all(content: bytes, where: object) -> Contents:
    """PEM blocks, or DER objects one after another, which is how OPC UA sends a chain."""
    found = Contents([], [])
    try:
        if content.startswith(_DER_START):
            for item in _der_objects(content):
                try:
                    found.certificates.append(x509.load_der_x509_certificate(item))
                except ValueError:
                    found.revocation_lists.append(x509.load_der_x509_crl(item))
        else:
            for block in _PEM_BLOCK.finditer(content):
                if block[1] == b"CRL":
                    found.revocation_lists.append(x509.load_pem_x509_crl(block[0]))
                else:
                    found.certificates.append(x509.load_pem_x509_certificate(block[0]))
    except MALFORMED:
        found = Contents([], [])
    if not any(found):
        raise UserError(f"{where} holds no DER or PEM certificate or revocation list")
    return found


def parse(content: bytes, where: object) -> x509.Certificate:
    """The first certificate."""
    for certificate in parse_all(content, where).certificates:
        return certificate
    raise UserError(f"{where} holds a revocation list, and no certificate")


def der(signed: x509.Certificate | RevocationList) -> bytes:
    return signed.public_bytes(Encoding.DER)


def thumbprint(certificate: x509.Certificate) -> str:
    """By SHA-1, as engineering tools show it. It names a certificate and proves nothing."""
    return certificate.fingerprint(hashes.SHA1()).hex().upper()


def subject(certificate: x509.Certificate) -> str:
    """Fit for a log or a terminal, whatever its maker put there."""
    try:
        return printable(certificate.subject)
    except MALFORMED:
        return "an unreadable name"


def printable(name: x509.Name) -> str:
    return "".join(each if each.isprintable() else "?" for each in name.rfc4514_string()[:120])


def in_date(certificate: x509.Certificate) -> bool:
    return certificate.not_valid_before_utc <= datetime.now(UTC) <= certificate.not_valid_after_utc


def validity(certificate: x509.Certificate) -> str:
    begins, ends = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    return f"from {begins:%Y-%m-%d} to {ends:%Y-%m-%d}"


def extension(
    signed: x509.Certificate | RevocationList, kind: type[_Extension]
) -> _Extension | None:
    try:
        return signed.extensions.get_extension_for_class(kind).value
    except x509.ExtensionNotFound:
        return None


def names_in(certificate: x509.Certificate) -> list[x509.GeneralName]:
    return list(extension(certificate, x509.SubjectAlternativeName) or ())


def is_authority(certificate: x509.Certificate) -> bool:
    """Many OPC UA tools set the CA flag on a plain application's self-signed certificate too.

    Such a one has an application URI and a key that may encrypt data (OPC UA part 6, 6.2.2).
    """
    try:
        constraints = extension(certificate, x509.BasicConstraints)
    except MALFORMED:
        return False
    usage = extension(certificate, x509.KeyUsage)
    has_uri = any(isinstance(n, x509.UniformResourceIdentifier) for n in names_in(certificate))
    application = has_uri and (usage is None or usage.data_encipherment)
    return constraints is not None and constraints.ca and not application


def _der_objects(content: bytes) -> list[bytes]:
    """Each begins with its tag, the number of bytes in its length, and that length."""
    objects = []
    while content.startswith(_DER_START):
        header = 2 + content[1] - 0x80
        end = header + int.from_bytes(content[2:header])
        objects.append(content[:end])
        content = content[end:]
    return objects
