"""Whom we trust, and who we say we are."""

import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding

from meltgate.api import UserError
from meltgate.certificates import parse
from meltgate_plugins.level2.settings import Connection


def fingerprint(der: bytes) -> str:
    """The SHA-1 thumbprint, by which PLC engineering tools show a certificate."""
    return hashlib.sha1(der, usedforsecurity=False).hexdigest().upper()


def trusted_certificate(path: Path) -> bytes:
    """The certificate in a DER or PEM file, as DER."""
    try:
        found = parse(path.read_bytes(), f"server_certificate {path}")
    except OSError as error:
        raise UserError(f"server_certificate {path}: {error.strerror}") from None
    if found.not_valid_after_utc < datetime.now(UTC):
        raise UserError(
            f"server_certificate {path} expired on {found.not_valid_after_utc:%Y-%m-%d}: "
            "renew it on the server, and save the new one here"
        )
    return found.public_bytes(Encoding.DER)


def password(settings: Connection) -> str | None:
    name = settings.password_credential
    if name is None:
        return None if settings.password is None else settings.password.get_secret_value()
    cure = (
        f"put the password in {name}.password beside the settings, as UTF-8, and add "
        f"LoadCredential={name}:FILE to the service. `meltgate check` may need sudo to read it"
    )
    try:
        return Path(os.environ["CREDENTIALS_DIRECTORY"], name).read_text("utf-8").rstrip("\r\n")
    except (KeyError, OSError, UnicodeError):
        # A decoding error quotes the secret, so it must not become this error's cause.
        raise UserError(f"the credential {name} cannot be read: {cure}") from None
