"""`certs` and `hash-password`."""

from pathlib import Path
from typing import Any

import click

from meltgate.cli.settings_option import config_option, state_of


@click.group()
def certs() -> None:
    """List, trust and renew OPC UA certificates."""


@certs.command("list")
@config_option
def list_certificates(config: Path) -> None:
    """Show the gateway's certificate, whom it trusts, and the clients that it rejected."""
    from meltgate import certificates

    state = state_of(config)
    trust_list, path = certificates.TrustList(state), certificates.own_paths(state)[0]
    own, successor, _ = certificates.OwnCertificates.read(state) if path.exists() else [None] * 3
    rows = {
        "own": [own] if own else [],
        "next": [successor] if successor else [],
        "authority": trust_list.listed(trust_list.authorities),
        "trusted": trust_list.listed(trust_list.trusted),
        "rejected": trust_list.listed(trust_list.rejected),
    }
    for standing, listed in rows.items():
        for each in listed:
            digits, name = certificates.thumbprint(each), certificates.subject(each)
            click.echo(f"{standing:9} {digits}  until {each.not_valid_after_utc:%Y-%m-%d}  {name}")
        if not listed and standing not in ("next", "authority"):
            click.echo(f"{standing:9} none")
    for revoked in trust_list.load_authorities().lists:
        issued, issuer = revoked.last_update_utc, certificates.printable(revoked.issuer)
        click.echo(f"revoked   {len(revoked)} by {issuer}, as of {issued:%Y-%m-%d}")
    if own:
        names = ", ".join(str(name.value) for name in certificates.names_in(own))
        click.echo(f"\nClients must trust {path}, which names {names}.")


@certs.command()
@click.argument("certificate")
@config_option
def trust(certificate: str, config: Path) -> None:
    """Trust a client or an authority, or apply an authority's revocation list.

    CERTIFICATE is a DER or PEM file, or a rejected client's thumbprint.
    """
    from meltgate.certificates import Contents, TrustList, parse_all

    trust_list, file = TrustList(state_of(config)), Path(certificate)
    if file.suffix or file.is_file():
        _change(config, "trust", parse_all(file.read_bytes(), file).as_pem())
    else:
        client = trust_list.find(certificate, trust_list.rejected)
        _change(config, "trust-client", Contents([client], []).as_pem())


@certs.command()
@click.argument("thumbprint")
@config_option
def untrust(thumbprint: str, config: Path) -> None:
    """Shut out a client, or all of an authority's, and end their sessions."""
    from meltgate.certificates import Contents, TrustList

    trust_list = TrustList(state_of(config))
    found = trust_list.find(thumbprint, trust_list.trusted, trust_list.authorities)
    _change(config, "untrust", Contents([found], []).as_pem())


@certs.command()
@config_option
def renew(config: Path) -> None:
    """Make a new certificate and key for the gateway. Every peer must then trust it afresh."""
    _change(config, "renew")


@certs.command()
@config_option
def switch(config: Path) -> None:
    """Begin to use the gateway's next certificate, without waiting for the old one to expire."""
    _change(config, "switch")


@click.command("hash-password")
def hash_password() -> None:
    """Ask for an OPC UA user's password, and print its `password_hash`."""
    from meltgate.system.passwords import hashed

    password = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    click.echo(hashed(password))


def _change(config: Path, action: str, pem: str = "") -> None:
    """A running gateway makes the change itself, since only it may write its journal."""
    from meltgate.service.control_client import NotRunning, request
    from meltgate.settings import load_settings

    settings = load_settings(config)
    try:
        click.echo(request(settings.state, "certificates", action=action, pem=pem))
    except NotRunning:
        click.echo(_change_while_stopped(settings, action, pem))


def _change_while_stopped(settings: Any, action: str, pem: str) -> str:
    from meltgate.journal.stopped import in_its_place
    from meltgate.service.certificate_orders import change_certificates

    with in_its_place(settings) as (journal, user):
        return change_certificates(settings, journal, user, action, pem)
