"""The gateway's own certificate, which it shows both as an OPC UA server and as a client."""

import ipaddress
import socket
import threading
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from meltgate.files import write_whole

LIFETIME = timedelta(days=3650)
_making = threading.Lock()


def application_uri() -> str:
    return f"urn:{socket.gethostname()}:meltgate"


def own_certificate(state: Path, names: Iterable[str] = ()) -> tuple[Path, Path]:
    """The paths of the certificate (DER) and its key (PEM), made on first use and never replaced.

    `names` are host names and addresses by which clients reach us, besides the usual ones.
    """
    folder = state / "certificates"
    certificate, key = folder / "own.der", folder / "own.pem"
    with _making:
        if not certificate.exists():
            folder.mkdir(parents=True, exist_ok=True)
            private = rsa.generate_private_key(public_exponent=65537, key_size=2048)
            pem = private.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
            write_whole(key, pem, mode=0o600)
            signed = _self_signed(private, [socket.gethostname(), "localhost", "127.0.0.1", *names])
            write_whole(certificate, signed.public_bytes(serialization.Encoding.DER))
    return certificate, key


def _self_signed(key: rsa.RSAPrivateKey, names: Iterable[str]) -> x509.Certificate:
    """With the extensions that OPC UA part 6 asks of an application instance certificate."""
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, "meltgate"),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "meltgate"),
            x509.NameAttribute(NameOID.DOMAIN_COMPONENT, socket.gethostname()),
        ]
    )
    known_as = [
        x509.UniformResourceIdentifier(application_uri()),
        *map(_name, dict.fromkeys(names)),
    ]
    now, public = datetime.now(UTC), key.public_key()
    usage = x509.KeyUsage(True, True, True, True, False, True, False, False, False)
    roles = x509.ExtendedKeyUsage(
        [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    )
    return (
        x509.CertificateBuilder(subject, subject, public, x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(known_as), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(roles, critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )


def _name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
