"""The trust list in the state folder: clients, authorities, revocation lists and refusals."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from meltgate.certificates._verify import (
    UNKNOWN,
    Authorities,
    Untrusted,
    require_strong_key,
    signer_of,
)
from meltgate.certificates._x509 import (
    RevocationList,
    der,
    extension,
    in_date,
    parse,
    parse_all,
    printable,
    subject,
    thumbprint,
    validity,
)
from meltgate.errors import UserError
from meltgate.system.files import write_whole

MAX_REJECTED = 50
"""Anyone who reaches the port can add one, so the oldest give way."""
MIN_DIGITS = 8


class TrustList:
    """Folders of DER files. Each question looks at the disk, so a change acts at once."""

    def __init__(self, state: Path) -> None:
        folder = state / "certificates"
        self.trusted, self.rejected = folder / "trusted", folder / "rejected"
        self.authorities, self.revoked = folder / "authorities", folder / "revoked"
        self._loaded: tuple[object, Authorities] = [], Authorities([], [])

    def verify_client(self, chain: Sequence[x509.Certificate]) -> None:
        """Raise `Untrusted` unless it may come in. An unknown one is kept among the rejected."""
        client = chain[0]
        pinned = self._holds(client)
        try:
            # No authority can revoke a self-signed certificate, so no damaged list shuts it out.
            alone = pinned and client.issuer == client.subject
            authorities = Authorities([], []) if alone else self.load_authorities()
            authorities.verify(chain, "client", pinned=pinned)
        except UserError as error:
            why = f"cannot be checked, because {error}"
            raise Untrusted("BadCertificateRevocationUnknown", why) from None
        except Untrusted as refusal:
            if refusal.status != UNKNOWN:
                raise
            with contextlib.suppress(OSError):  # A full disk shows as the journal's fault.
                self._reject(client)
            cure = f"if it is yours, run `meltgate certs trust {thumbprint(client)}`"
            raise Untrusted(UNKNOWN, f"{refusal}; {cure}") from None

    def load_authorities(self) -> Authorities:
        """Parsed again only when a file has changed: every session asks twice a second."""
        paths = [*self.authorities.glob("*.der"), *self.revoked.glob("*.crl")]
        version = [(path, (seen := path.stat()).st_ino, seen.st_mtime_ns) for path in paths]
        if version != self._loaded[0]:
            files = [parse_all(path.read_bytes(), path) for path in paths]
            certificates = [each for file in files for each in file.certificates]
            lists = [each for file in files for each in file.revocation_lists]
            self._loaded = version, Authorities(certificates, lists)
        return self._loaded[1]

    def listed(self, folder: Path) -> list[x509.Certificate]:
        """Newest first."""
        return [parse(path.read_bytes(), path) for path in _newest_first(folder)]

    def find(self, start: str, *folders: Path) -> x509.Certificate:
        """By the first digits of its thumbprint."""
        digits = start.replace(":", "").replace(" ", "").upper()
        held = {each for folder in folders for each in self.listed(folder)}
        found = [each for each in held if thumbprint(each).startswith(digits)]
        if len(digits) < MIN_DIGITS or len(found) != 1:
            raise UserError(
                f"{start!r} is not the thumbprint of one {folders[0].name} certificate: give at "
                f"least {MIN_DIGITS} digits of one that `meltgate certs list` shows"
            )
        return found[0]

    def trust_client(self, certificate: x509.Certificate) -> None:
        try:
            require_strong_key(certificate)
            self.load_authorities().verify([certificate], "client", pinned=True)
        except Untrusted as refusal:
            raise UserError(f"{subject(certificate)} {refusal}") from None
        _keep(self.trusted, certificate)
        _file(self.rejected, certificate).unlink(missing_ok=True)

    def trust_authorities(
        self, authorities: Sequence[x509.Certificate], lists: Sequence[RevocationList]
    ) -> None:
        """All are checked before any is kept. A list replaces its authority's earlier one."""
        for each in authorities:
            if not in_date(each):
                raise UserError(f"{subject(each)} is out of date: it is valid {validity(each)}")
        known = [*authorities, *self.listed(self.authorities)]
        oldest_first = sorted(lists, key=_issued)
        files = {self._list_file(each, signer_of(each, known)): each for each in oldest_first}
        for path, listed in files.items():
            _require_no_older(listed, path)
        # The lists go first, so that no revoked client is let in between the two.
        for path, listed in files.items():
            self.revoked.mkdir(parents=True, exist_ok=True)
            write_whole(path, der(listed))
        for each in authorities:
            _keep(self.authorities, each)

    def untrust(self, certificate: x509.Certificate) -> None:
        """An authority's revocation lists stay in force."""
        for folder in (self.trusted, self.authorities):
            _file(folder, certificate).unlink(missing_ok=True)

    def _holds(self, certificate: x509.Certificate) -> bool:
        try:
            return _file(self.trusted, certificate).read_bytes() == der(certificate)
        except FileNotFoundError:
            return False

    def _reject(self, certificate: x509.Certificate) -> None:
        if not _file(self.rejected, certificate).exists():
            _keep(self.rejected, certificate)
            for path in _newest_first(self.rejected)[MAX_REJECTED:]:
                path.unlink(missing_ok=True)

    def _list_file(self, listed: RevocationList, signer: x509.Certificate) -> Path:
        """An authority has a list for each of its keys, and may split each into parts."""
        key = signer.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        part = extension(listed, x509.IssuingDistributionPoint)
        scope = listed.issuer.public_bytes() + key + (part.public_bytes() if part else b"")
        return self.revoked / f"{hashlib.sha256(scope).hexdigest()[:40]}.crl"


def _require_no_older(listed: RevocationList, path: Path) -> None:
    """An old list would let in again those that have been revoked since."""
    try:
        (held,) = parse_all(path.read_bytes(), path).revocation_lists
    except (FileNotFoundError, UserError):
        return
    if _issued(listed) < _issued(held):
        raise UserError(
            f"the revocation list of {printable(listed.issuer)} is older than the one in use, "
            f"which is of {held.last_update_utc:%Y-%m-%d %H:%M} UTC"
        )


def _issued(listed: RevocationList) -> tuple[float, int]:
    number = extension(listed, x509.CRLNumber)
    return listed.last_update_utc.timestamp(), number.crl_number if number else 0


def _file(folder: Path, certificate: x509.Certificate) -> Path:
    return folder / f"{thumbprint(certificate)}.der"


def _keep(folder: Path, certificate: x509.Certificate) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(_file(folder, certificate), der(certificate))


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.der"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
