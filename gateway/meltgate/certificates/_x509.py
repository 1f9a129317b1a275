"""Reading a certificate that anyone may have made."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from meltgate.errors import UserError


def parse(content: bytes, where: object) -> x509.Certificate:
    pem = b"-----BEGIN" in content and not content.startswith(b"\x30\x82")
    try:
        return (x509.load_pem_x509_certificate if pem else x509.load_der_x509_certificate)(content)
    except (ValueError, x509.InvalidVersion):
        raise UserError(f"{where} holds no DER or PEM certificate") from None


def thumbprint(certificate: x509.Certificate) -> str:
    """By SHA-1, as engineering tools show it. It names a certificate and proves nothing."""
    return certificate.fingerprint(hashes.SHA1()).hex().upper()


def subject(certificate: x509.Certificate) -> str:
    """Fit for a log or a terminal, whatever its maker put there."""
    try:
        text = certificate.subject.rfc4514_string()
    except ValueError:
        return "an unreadable name"
    return "".join(letter if letter.isprintable() else "?" for letter in text[:120])


def in_date(certificate: x509.Certificate) -> bool:
    return certificate.not_valid_before_utc <= datetime.now(UTC) <= certificate.not_valid_after_utc


def names_in(certificate: x509.Certificate) -> list[x509.GeneralName]:
    try:
        return list(
            certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        )
    except x509.ExtensionNotFound:
        return []
