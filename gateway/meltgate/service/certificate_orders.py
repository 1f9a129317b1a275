"""What `meltgate certs` may change, whether the gateway runs or not."""

from meltgate.certificates._own import load_own, renew
from meltgate.certificates._trust import TrustList
from meltgate.certificates._x509 import parse, subject, thumbprint
from meltgate.errors import UserError
from meltgate.journal import Journal
from meltgate.settings import Settings


def change_certificates(
    settings: Settings, journal: Journal, user: str, action: str, pem: str = ""
) -> str:
    """Trust or untrust the certificate in `pem`, or renew our own. Returns what was done."""
    state, names = settings.state, settings.opcua.certified_names
    if action == "renew":
        renew(state, names)
        certificate, outcome = load_own(state, names)[0], "is the gateway's from its next start"
    elif action == "trust":
        certificate, outcome = parse(pem.encode(), "the order"), "is trusted"
        TrustList(state).trust(certificate)
    elif action == "untrust":
        certificate, outcome = parse(pem.encode(), "the order"), "is no longer trusted"
        TrustList(state).untrust(certificate)
    else:
        raise UserError(f"certificates cannot be told to {action!r}")
    done = f"{thumbprint(certificate)} ({subject(certificate)}) {outcome}"
    journal.add_action(user, action, done)
    return done
