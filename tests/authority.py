"""A plant's certificate authority, for tests of both the server and the Level-2 client."""

import functools
import ipaddress
import itertools
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

CLIENT, SERVER = ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH
_list_numbers = itertools.count(1)


@functools.cache
def rsa_key(owner, bits=2048):
    """Slow to make, so tests share them."""
    return rsa.generate_private_key(65537, bits)


def pem(*signed):
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in signed)


def saved(path, *signed):
    path.write_bytes(pem(*signed))
    return path


def saved_key(path, key):
    form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.write_bytes(key.private_bytes(serialization.Encoding.PEM, form, plain))
    return path


class Authority:
    def __init__(self, name="Plant CA", parent=None, days=365, key=None, ca=True):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = _name(name)
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        extensions = [x509.BasicConstraints(ca, None), usage]
        self.certificate = (parent or self)._sign(self.name, self.key, days, extensions)

    def issue(self, name="plc", days=30, host="127.0.0.1", roles=(CLIENT, SERVER), key=None):
        """An application's certificate, for `rsa_key("peer")` unless another key is given."""
        names = [
            x509.UniformResourceIdentifier(f"urn:{name}"),
            x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host),
        ]
        extensions = [
            x509.BasicConstraints(False, None),
            x509.KeyUsage(True, True, True, True, False, False, False, False, False),
            x509.SubjectAlternativeName(names),
            x509.ExtendedKeyUsage(roles),
        ]
        return self._sign(_name(name), key or rsa_key("peer"), days, extensions)

    def revoke(self, *certificates, days=7, delta=False):
        """A list that is due for renewal in so many days."""
        issued = datetime.now(UTC) - timedelta(days=2)
        builder = x509.CertificateRevocationListBuilder(
            self.name, issued, datetime.now(UTC) + timedelta(days=days)
        ).add_extension(x509.CRLNumber(next(_list_numbers)), critical=False)
        if delta:
            builder = builder.add_extension(x509.DeltaCRLIndicator(1), critical=True)
        for each in certificates:
            entry = x509.RevokedCertificateBuilder(each.serial_number, issued).build()
            builder = builder.add_revoked_certificate(entry)
        return builder.sign(self.key, hashes.SHA256())

    def _sign(self, name, key, days, extensions):
        now, public = datetime.now(UTC), key.public_key()
        builder = x509.CertificateBuilder(self.name, name, public, x509.random_serial_number())
        identifiers = [
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
        ]
        for each in (*extensions, *identifiers):
            builder = builder.add_extension(each, critical=isinstance(each, x509.KeyUsage))
        return (
            builder.not_valid_before(now - timedelta(days=9))
            .not_valid_after(now + timedelta(days=days))
            .sign(self.key, hashes.SHA256())
        )


def _name(text):
    return x509.Name([x509.NameAttribute(x509.OID_COMMON_NAME, text)])
