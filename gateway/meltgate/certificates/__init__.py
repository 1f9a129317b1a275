"""Certificates, under `certificates/` in the state folder: our own, and those that we trust."""

from meltgate.certificates._own import (
    KEY_MODE,
    application_uri,
    load_own,
    own_certificate,
    own_paths,
    renew,
)
from meltgate.certificates._renewal import OwnCertificates, renew_when_due, switch, warning_about
from meltgate.certificates._servers import verify_server
from meltgate.certificates._trust import TrustList
from meltgate.certificates._verify import Untrusted
from meltgate.certificates._x509 import (
    Contents,
    der,
    is_authority,
    names_in,
    parse,
    parse_all,
    printable,
    subject,
    thumbprint,
)

__all__ = [
    "KEY_MODE",
    "Contents",
    "OwnCertificates",
    "TrustList",
    "Untrusted",
    "application_uri",
    "der",
    "is_authority",
    "load_own",
    "names_in",
    "own_certificate",
    "own_paths",
    "parse",
    "parse_all",
    "printable",
    "renew",
    "renew_when_due",
    "subject",
    "switch",
    "thumbprint",
    "verify_server",
    "warning_about",
]
