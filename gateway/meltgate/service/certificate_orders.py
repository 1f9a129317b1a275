"""What `meltgate certs` may change, whether the gateway runs or not."""

from cryptography import x509

from meltgate.certificates import (
    Contents,
    TrustList,
    Untrusted,
    is_authority,
    load_own,
    parse,
    parse_all,
    printable,
    renew,
    subject,
    switch,
    thumbprint,
)
from meltgate.errors import UserError
from meltgate.journal import Journal
from meltgate.settings import Settings


def change_certificates(
    settings: Settings, journal: Journal, user: str, action: str, pem: str = ""
) -> str:
    """Trust or untrust what `pem` holds, or replace our own certificate. Returns what was done."""
    state, names = settings.state, settings.opcua.certified_names
    trust_list = TrustList(state)
    if action == "renew":
        renew(state, names)
        done = [f"{_named(load_own(state, names)[0])} is the gateway's from its next start"]
    elif action == "switch":
        done = [switch(state)]
    elif action == "trust":
        done = _trust(trust_list, parse_all(pem.encode(), "the order"))
    elif action == "trust-client":
        # A rejected client chose its own certificate, so it must never become an authority.
        action, done = "trust", _trust_client(trust_list, parse(pem.encode(), "the order"))
    elif action == "untrust":
        done = _untrust(trust_list, parse(pem.encode(), "the order"))
    else:
        raise UserError(f"certificates cannot be told to {action!r}")
    journal.confirm(user, action, "; ".join(done))
    return "\n".join(done)


def _trust(trust_list: TrustList, given: Contents) -> list[str]:
    """A client's file may hold its authorities too. Trusting it does not trust them."""
    for each in given.certificates:
        if not is_authority(each):
            return _trust_client(trust_list, each)
    trust_list.trust_authorities(*given)
    listed = {each.issuer for each in trust_list.load_authorities().lists}
    done = []
    for each in given.certificates:
        lacking = "" if each.subject in listed else "; it has no revocation list here yet"
        done.append(f"{_named(each)} is trusted, with every client that it signs{lacking}")
    for revoked in given.revocation_lists:
        done.append(f"the list of {printable(revoked.issuer)} applies: {len(revoked)} revoked")
    return done


def _trust_client(trust_list: TrustList, client: x509.Certificate) -> list[str]:
    trust_list.trust_client(client)
    return [f"{_named(client)} is trusted"]


def _untrust(trust_list: TrustList, certificate: x509.Certificate) -> list[str]:
    trust_list.untrust(certificate)
    try:
        trust_list.load_authorities().verify([certificate], "client", pinned=False)
    except (Untrusted, UserError):
        return [f"{_named(certificate)} is no longer trusted"]
    return [f"{_named(certificate)} is still trusted through its authority, which must revoke it"]


def _named(certificate: x509.Certificate) -> str:
    return f"{thumbprint(certificate)} ({subject(certificate)})"
