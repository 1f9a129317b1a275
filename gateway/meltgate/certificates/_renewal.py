"""Replacing the gateway's certificate before it expires, with notice to those who trust it.

A peer trusts a self-signed certificate byte for byte, so any new one is a stranger to it. The
successor is therefore made early, as `next.der`, and used only once the old one has expired or an
engineer says so. It has the same key: a switch is then one file's replacement, open sessions go
on, and the server can answer a client that knows either certificate.
"""

import contextlib
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509

from meltgate.certificates._own import (
    CURE,
    KEY_MODE,
    changing,
    load_own,
    own_paths,
    self_signed,
    usual_names,
)
from meltgate.certificates._verify import general_name
from meltgate.certificates._x509 import der, in_date, names_in, parse, thumbprint, validity
from meltgate.errors import UserError
from meltgate.system.files import write_whole

NOTICE = timedelta(days=90)
"""Every peer must be given the successor, which may have to wait for a shutdown."""
REMINDER = timedelta(days=7)
"""How long the alarm stands after a switch that nobody asked for."""


class OwnCertificates(NamedTuple):
    """Those in the state folder that have the gateway's present key."""

    own: x509.Certificate
    next: x509.Certificate | None
    previous: x509.Certificate | None

    @classmethod
    def read(cls, state: Path) -> "OwnCertificates":
        own = parse(_path(state, "own").read_bytes(), _path(state, "own"))
        return cls(
            own, _same_key(own, _path(state, "next")), _same_key(own, _path(state, "previous"))
        )


def renew_when_due(state: Path, names: Iterable[str]) -> str:
    """Take the step of the renewal that is due, if one is. Returns what was done, or nothing."""
    with changing:
        own, successor, previous = OwnCertificates.read(state)
        now = datetime.now(UTC)
        if now < own.not_valid_before_utc and previous and in_date(previous):
            write_whole(_path(state, "own"), der(previous))
            _path(state, "previous").unlink()
            return f"{thumbprint(previous)} is the gateway's again, since the clock has gone back"
        if own.not_valid_after_utc - now > NOTICE or own.issuer != own.subject:
            return ""
        if successor is None or successor == own or not in_date(successor):
            known_as = [*names_in(own), *map(general_name, [*usual_names(), *names])]
            successor = self_signed(load_own(state, names)[1], own.subject, known_as)
            write_whole(_path(state, "next"), der(successor))
            return f"{thumbprint(successor)} is ready to be the gateway's next certificate"
        return switch(state) if now > own.not_valid_after_utc else ""


def switch(state: Path) -> str:
    """Begin to use the successor. Returns what was done."""
    with changing:
        own, successor, _ = OwnCertificates.read(state)
        if successor is None or not in_date(successor):
            raise UserError(
                f"no next certificate is ready: the running gateway makes one {NOTICE.days} days "
                "before its own expires"
            )
        if successor != own:
            key = own_paths(state)[1]
            write_whole(key.with_stem("previous"), key.read_bytes(), KEY_MODE)
            write_whole(_path(state, "previous"), der(own))
        _path(state, "next").replace(_path(state, "own"))
        return f"{thumbprint(successor)} is now the gateway's certificate"


def warning_about(shown: x509.Certificate, state: Path, names: Iterable[str]) -> str:
    """Why peers refuse the certificate that the server shows, or soon will; or nothing."""
    own, successor, previous = OwnCertificates.read(state)
    ends = shown.not_valid_after_utc
    if own != shown:
        cure = f"have every peer trust {_path(state, 'own')}, and restart"
    elif own.issuer != own.subject:
        cure = "have its authority issue a new one"
    elif successor is not None:
        cure = (
            f"have every peer trust {_path(state, 'next')}. The gateway uses that one from then "
            "on, or after `meltgate certs switch`"
        )
    else:
        cure = CURE
    if not in_date(shown):
        fault = f"is valid only {validity(shown)}"
    elif ends - datetime.now(UTC) < NOTICE:
        fault = f"expires on {ends:%Y-%m-%d}"
    elif missing := [name for name in names if general_name(name) not in names_in(shown)]:
        fault = f"does not name {', '.join(missing)}"
    elif previous and _replaced_lately_on_expiry(previous, state):
        fault, cure = "has been renewed", f"every peer must now trust {_path(state, 'own')}"
    else:
        return ""
    return f"the gateway's certificate {fault}: {cure}"


def _replaced_lately_on_expiry(previous: x509.Certificate, state: Path) -> bool:
    replaced = _path(state, "previous").stat().st_mtime
    lately = time.time() - replaced < REMINDER.total_seconds()
    return lately and replaced >= previous.not_valid_after_utc.timestamp() - 1


def _same_key(own: x509.Certificate, path: Path) -> x509.Certificate | None:
    with contextlib.suppress(OSError, UserError):
        if (other := parse(path.read_bytes(), path)).public_key() == own.public_key():
            return other
    return None


def _path(state: Path, stem: str) -> Path:
    return own_paths(state)[0].with_stem(stem)
