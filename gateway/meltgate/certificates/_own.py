"""The gateway's own certificate, which it shows both as an OPC UA server and as a client."""

import contextlib
import fcntl
import socket
import struct
import threading
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from meltgate.certificates._verify import general_name
from meltgate.certificates._x509 import der, names_in, parse
from meltgate.errors import UserError
from meltgate.system.files import write_whole

LIFETIME = timedelta(days=3650)
CURE = "run `meltgate certs renew`, and restart"
_SIOCGIFADDR = 0x8915
KEY_MODE = 0o640
"""The state folder's group may read the key: its members make backups and decide who is trusted."""
changing = threading.RLock()
"""Held while the files change: the server, the sources and orders each have a thread."""


def own_paths(state: Path) -> tuple[Path, Path]:
    """Of the certificate (DER) and its key (PEM)."""
    return state / "certificates" / "own.der", state / "certificates" / "own.pem"


def own_certificate(state: Path, names: Iterable[str] = ()) -> tuple[Path, Path]:
    """`own_paths`, with the files made on first use.

    `names` are host names and addresses by which clients reach us, besides the computer's own.
    """
    with changing:
        _undo_half_renewal(state)
        if not own_paths(state)[0].exists():
            _make(state, names)
    return own_paths(state)


def renew(state: Path, names: Iterable[str]) -> None:
    """A new key and certificate. The old pair is kept, since some peers may know only that."""
    with changing:
        _undo_half_renewal(state)
        for path in reversed(own_paths(state)):
            if path.exists():
                write_whole(path.with_stem("previous"), path.read_bytes(), KEY_MODE)
        _make(state, names)
        own_paths(state)[0].with_stem("next").unlink(missing_ok=True)


def load_own(state: Path, names: Iterable[str]) -> tuple[x509.Certificate, rsa.RSAPrivateKey]:
    path, key_path = own_certificate(state, names)
    if pair := _pair(path, key_path):
        return pair
    raise UserError(f"{path} and {key_path.name} are not a certificate and its RSA key: {CURE}")


def application_uri(certificate: x509.Certificate | None = None) -> str:
    """Peers check it against the certificate, which may have been made on another computer."""
    for name in names_in(certificate) if certificate else ():
        if isinstance(name, x509.UniformResourceIdentifier):
            return name.value
    return f"urn:{socket.gethostname()}:meltgate"


def usual_names() -> list[str]:
    return [socket.gethostname(), "localhost", "127.0.0.1", *_addresses()]


def _pair(path: Path, key_path: Path) -> tuple[x509.Certificate, rsa.RSAPrivateKey] | None:
    with contextlib.suppress(ValueError, TypeError, UserError, FileNotFoundError):
        certificate = parse(path.read_bytes(), path)
        key = serialization.load_pem_private_key(key_path.read_bytes(), None)
        if isinstance(key, rsa.RSAPrivateKey) and key.public_key() == certificate.public_key():
            return certificate, key
    return None


def _undo_half_renewal(state: Path) -> None:
    """`renew` replaces the certificate last. If it was killed before that, the old key returns."""
    path, key_path = own_paths(state)
    old, old_key = path.with_stem("previous"), key_path.with_stem("previous")
    with contextlib.suppress(FileNotFoundError):
        unfinished = path.read_bytes() == old.read_bytes()
        if unfinished and not _pair(path, key_path) and _pair(path, old_key):
            write_whole(key_path, old_key.read_bytes(), KEY_MODE)


def _make(state: Path, names: Iterable[str]) -> None:
    path, key_path = own_paths(state)
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, "meltgate"),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "meltgate"),
            x509.NameAttribute(NameOID.DOMAIN_COMPONENT, socket.gethostname()),
        ]
    )
    uri = x509.UniformResourceIdentifier(application_uri())
    certificate = self_signed(key, subject, [uri, *map(general_name, [*usual_names(), *names])])
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(key_path, pem, KEY_MODE)
    write_whole(path, der(certificate))


def _addresses() -> list[str]:
    """Each interface's IPv4 address, from the kernel: a name server may be absent or wrong."""
    found = []
    with contextlib.suppress(OSError), socket.socket() as unbound:
        for _, interface in socket.if_nameindex():
            with contextlib.suppress(OSError):
                reply = fcntl.ioctl(unbound, _SIOCGIFADDR, struct.pack("256s", interface.encode()))
                found.append(socket.inet_ntoa(reply[20:24]))
    return found


def self_signed(
    key: rsa.RSAPrivateKey, subject: x509.Name, names: Iterable[x509.GeneralName]
) -> x509.Certificate:
    """With the extensions that OPC UA part 6 asks of an application instance certificate."""
    now, public = datetime.now(UTC), key.public_key()
    usage = x509.KeyUsage(True, True, True, True, False, True, False, False, False)
    roles = x509.ExtendedKeyUsage(
        [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    )
    return (
        x509.CertificateBuilder(subject, subject, public, x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(dict.fromkeys(names)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(roles, critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )
