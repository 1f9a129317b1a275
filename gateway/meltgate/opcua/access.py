"""Who may come in, and as whom."""

import asyncio
import contextlib
import logging
import time
from pathlib import Path

from asyncua import ua
from cryptography import x509

from meltgate.certificates import TrustList, in_date, subject, thumbprint
from meltgate.settings.opcua import OpcUaSettings
from meltgate.system import passwords

_QUIET_S = 600.0
_MAX_COMPLAINTS = 50
"""A refused PLC tries again every second, so only so many distinct refusals are logged a while."""
_log = logging.getLogger(__name__)


class AccessControl:
    """`certificate` is always the one that encrypts the channel, or None if none does."""

    def __init__(self, settings: OpcUaSettings, state: Path) -> None:
        self._settings, self._clients = settings, TrustList(state)
        self._one_hash_at_a_time = asyncio.Lock()
        self._said: set[str] = set()
        self._said_since = time.monotonic()

    def admit(self, certificate: x509.Certificate | None, peer: str) -> None:
        """Raise the status that refuses this channel, if any does."""
        if certificate is None:
            if not self._settings.takes_unencrypted:
                login = self._settings.require_login
                setting = "require_login is on" if login else "allow_unencrypted is off"
                why = f"it does not encrypt, and {setting}"
                raise self._refusal(peer, why, ua.StatusCodes.BadSecurityPolicyRejected)
        elif not in_date(certificate):
            why = f"its certificate ({subject(certificate)}) is out of date"
            raise self._refusal(peer, why, ua.StatusCodes.BadCertificateTimeInvalid)
        elif not self._clients.holds(certificate):
            with contextlib.suppress(OSError):  # A full disk shows as the journal's fault.
                self._clients.reject(certificate)
            why = (
                f"its certificate ({subject(certificate)}) is not trusted; "
                f"if it is yours, run `meltgate certs trust {thumbprint(certificate)}`"
            )
            raise self._refusal(peer, why, ua.StatusCodes.BadCertificateUntrusted)

    async def log_in(
        self, certificate: x509.Certificate | None, peer: str, name: str | None, password: str
    ) -> str | None:
        """The user's name if that is an operator's. No name means an anonymous client."""
        if name is None:
            if self._settings.require_login:
                why = "it gave no user name, and require_login is on"
                raise self._refusal(peer, why, ua.StatusCodes.BadIdentityTokenRejected)
            return None
        if certificate is None:
            why = "users may log in only with encryption"
            raise self._refusal(peer, why, ua.StatusCodes.BadIdentityTokenRejected)
        user = self._settings.users.get(name)
        known = user.password_hash.get_secret_value() if user else passwords.NOBODYS
        async with self._one_hash_at_a_time:
            right = await asyncio.to_thread(passwords.matches, password, known)
        if user is None or not right:
            # An unknown name may be a password that was typed into the wrong field.
            why = f"the password of {name} is wrong" if user else "it named an unknown user"
            raise self._refusal(peer, why, ua.StatusCodes.BadUserAccessDenied)
        return name if user.role == "operator" else None

    def _refusal(self, peer: str, why: str, status: int) -> Exception:
        if time.monotonic() - self._said_since > _QUIET_S:
            self._said, self._said_since = set(), time.monotonic()
        complaint = f"the OPC UA client at {peer} is refused: {why}"
        if complaint not in self._said and len(self._said) < _MAX_COMPLAINTS:
            self._said.add(complaint)
            _log.warning("%s", complaint)
        refusal: Exception = ua.UaStatusCodeError(status)
        return refusal
