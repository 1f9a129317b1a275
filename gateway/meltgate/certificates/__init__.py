"""Certificates, under `certificates/` in the state folder: our own, and those of clients."""

from meltgate.certificates._own import (
    application_uri,
    load_own,
    own_certificate,
    own_paths,
    warning_about,
)
from meltgate.certificates._trust import TrustList
from meltgate.certificates._x509 import in_date, names_in, parse, subject, thumbprint

__all__ = [
    "TrustList",
    "application_uri",
    "in_date",
    "load_own",
    "names_in",
    "own_certificate",
    "own_paths",
    "parse",
    "subject",
    "thumbprint",
    "warning_about",
]
