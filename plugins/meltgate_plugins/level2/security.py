"""Whom we trust, and who we say we are."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

from meltgate.certificates import der, verify_server
from meltgate.system.credentials import read_credential
from meltgate_plugins.level2.settings import Connection


def fingerprint(certificate: bytes) -> str:
    """The SHA-1 thumbprint, by which PLC engineering tools show a certificate."""
    return hashlib.sha1(certificate, usedforsecurity=False).hexdigest().upper()


def verified_certificate(shown: bytes, settings: Connection, state: Path) -> bytes:
    """The server's own, as DER, out of the chain that it shows. Raises `Untrusted` if refused."""
    assert settings.server_certificate is not None
    host = urlsplit(settings.url).hostname or ""
    return der(verify_server(shown, host, settings.server_certificate, state))


def password(settings: Connection) -> str | None:
    name = settings.password_credential
    if name is None:
        return None if settings.password is None else settings.password.get_secret_value()
    return read_credential(name)
