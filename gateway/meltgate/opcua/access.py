"""Access control: which clients may connect, and which users may log in."""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from asyncua import ua
from cryptography import x509

from meltgate.certificates import TrustList, Untrusted, subject
from meltgate.settings.opcua import OpcUaSettings
from meltgate.system import passwords

_QUIET_S = 600.0
_MAX_COMPLAINTS = 50
"""A refused PLC tries again every second, so only so many distinct refusals are logged a while."""
_log = logging.getLogger(__name__)


class AccessControl:
    def __init__(self, settings: OpcUaSettings, state: Path) -> None:
        self._settings, self._trust_list = settings, TrustList(state)
        self._one_hash_at_a_time = asyncio.Lock()
        self._said: set[str] = set()
        self._said_since = time.monotonic()

    def admit(self, chain: Sequence[x509.Certificate], peer: str) -> None:
        """Raise the status that refuses this channel, if any does.

        `chain` begins with the certificate that encrypts the channel, and is empty if none does.
        """
        if not chain:
            if not self._settings.takes_unencrypted:
                login = self._settings.require_login
                setting = "require_login is on" if login else "allow_unencrypted is off"
                why = f"it does not encrypt, and {setting}"
                raise self._refusal(peer, why, ua.StatusCodes.BadSecurityPolicyRejected)
            return
        try:
            self._trust_list.verify_client(chain)
        except Untrusted as refusal:
            why = f"its certificate ({subject(chain[0])}) {refusal}"
            raise self._refusal(peer, why, getattr(ua.StatusCodes, refusal.status)) from None

    async def log_in(
        self, encrypted: bool, peer: str, name: str | None, password: str
    ) -> str | None:
        """The user's name if that is an operator's. No name means an anonymous client."""
        if name is None:
            if self._settings.require_login:
                why = "it gave no user name, and require_login is on"
                raise self._refusal(peer, why, ua.StatusCodes.BadIdentityTokenRejected)
            return None
        if not encrypted:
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
