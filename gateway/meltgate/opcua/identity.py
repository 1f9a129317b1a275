"""The certificate that the server shows: loading it, renewing it in time, and its alarm."""

import asyncio
import logging

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa

from meltgate.api import UserError
from meltgate.certificates import (
    OwnCertificates,
    TrustList,
    application_uri,
    load_own,
    renew_when_due,
    warning_about,
)
from meltgate.opcua.stack import Server
from meltgate.service.gateway import Gateway

_log = logging.getLogger(__name__)


class Identity:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._state = gateway, gateway.settings.state
        self._names = gateway.settings.opcua.certified_names
        self._trust_list = TrustList(self._state)
        self.certificate: x509.Certificate | None = None
        self.key: rsa.RSAPrivateKey | None = None

    async def load(self) -> None:
        """A full disk or a damaged key must not take the tags from clients that need no key."""
        try:
            self.certificate, self.key = await asyncio.to_thread(load_own, self._state, self._names)
        except (OSError, UserError) as error:
            if not self._gateway.settings.opcua.takes_unencrypted:
                raise
            self._warn(f"the gateway cannot encrypt: {error}")

    async def review(self, server: Server) -> None:
        """Follow the files in the state folder. A new key or URI waits for a restart."""
        if self.certificate is None:
            return
        faults = await asyncio.to_thread(self._renew)
        try:
            held = OwnCertificates.read(self._state)
            same_key = held.own.public_key() == self.certificate.public_key()
            if same_key and application_uri(held.own) == application_uri(self.certificate):
                self.certificate = held.own
                server.show_certificate(held.own, [each for each in held[1:] if each])
            faults.append(warning_about(self.certificate, self._state, self._names))
            overdue = self._trust_list.load_authorities().overdue()
            faults += [f"{each}: give `meltgate certs trust` a newer one" for each in overdue]
        except (OSError, UserError) as error:
            faults.append(f"the certificates cannot be read: {error}")
        self._warn("; ".join(filter(None, faults)))

    def _renew(self) -> list[str]:
        """Returns any fault."""
        try:
            while done := renew_when_due(self._state, self._names):
                _log.warning("%s", done)
                self._gateway.journal.add_action("meltgate", "renew", done)
        except (OSError, UserError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            return [f"the gateway cannot renew its certificate: {why}"]
        return []

    def _warn(self, warning: str) -> None:
        if warning and warning != self._gateway.certificate_fault:
            _log.warning("%s", warning)
        self._gateway.certificate_fault = warning
