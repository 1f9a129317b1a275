"""The clients' certificates: those that an engineer has trusted, and those that were refused."""

from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding

from meltgate.certificates._x509 import in_date, parse, subject, thumbprint
from meltgate.errors import UserError
from meltgate.system.files import write_whole

MAX_REJECTED = 50
"""Anyone who reaches the port can add one, so the oldest give way."""
MIN_DIGITS = 8


class TrustList:
    """Two folders of `<thumbprint>.der`. Nothing is cached, so a change acts at once."""

    def __init__(self, state: Path) -> None:
        self.trusted = state / "certificates" / "trusted"
        self.rejected = state / "certificates" / "rejected"

    def holds(self, certificate: x509.Certificate) -> bool:
        try:
            kept = _file(self.trusted, certificate).read_bytes()
        except FileNotFoundError:
            return False
        return kept == certificate.public_bytes(Encoding.DER)

    def listed(self, folder: Path) -> list[x509.Certificate]:
        """Newest first."""
        return [parse(path.read_bytes(), path) for path in _newest_first(folder)]

    def find(self, folder: Path, start: str) -> x509.Certificate:
        digits = start.replace(":", "").replace(" ", "").upper()
        found = [each for each in self.listed(folder) if thumbprint(each).startswith(digits)]
        if len(digits) < MIN_DIGITS or len(found) != 1:
            raise UserError(
                f"{start!r} is not the thumbprint of one {folder.name} certificate: give at least "
                f"{MIN_DIGITS} digits of one that `meltgate certs list` shows"
            )
        return found[0]

    def trust(self, certificate: x509.Certificate) -> None:
        key = certificate.public_key()
        if not isinstance(key, rsa.RSAPublicKey) or key.key_size < 2048:
            raise UserError(f"{subject(certificate)} needs an RSA key of at least 2048 bits")
        if not in_date(certificate):
            raise UserError(f"{subject(certificate)} is out of date: renew it on the client")
        _keep(self.trusted, certificate)
        _file(self.rejected, certificate).unlink(missing_ok=True)

    def untrust(self, certificate: x509.Certificate) -> None:
        _file(self.trusted, certificate).unlink()

    def reject(self, certificate: x509.Certificate) -> None:
        if not _file(self.rejected, certificate).exists():
            _keep(self.rejected, certificate)
            for path in _newest_first(self.rejected)[MAX_REJECTED:]:
                path.unlink(missing_ok=True)


def _file(folder: Path, certificate: x509.Certificate) -> Path:
    return folder / f"{thumbprint(certificate)}.der"


def _keep(folder: Path, certificate: x509.Certificate) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(_file(folder, certificate), certificate.public_bytes(Encoding.DER))


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.der"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
