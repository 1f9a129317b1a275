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
    """Show the gateway's own certificate, and the clients' that are trusted or were rejected."""
    from meltgate.certificates import TrustList, names_in, own_paths, parse, subject, thumbprint

    state = state_of(config)
    clients, path = TrustList(state), own_paths(state)[0]
    own = [parse(path.read_bytes(), path)] if path.exists() else []
    lists = {folder.name: clients.listed(folder) for folder in (clients.trusted, clients.rejected)}
    for standing, certificates in ({"own": own} | lists).items():
        for each in certificates:
            until = f"until {each.not_valid_after_utc:%Y-%m-%d}"
            click.echo(f"{standing:9} {thumbprint(each)}  {until}  {subject(each)}")
        if not certificates:
            click.echo(f"{standing:9} none")
    for each in own:
        names = ", ".join(str(name.value) for name in names_in(each))
        click.echo(f"\nClients must trust {path}, which names {names}.")


@certs.command()
@click.argument("certificate")
@config_option
def trust(certificate: str, config: Path) -> None:
    """Let a client in. CERTIFICATE is a DER or PEM file, or a rejected one's thumbprint."""
    from meltgate.certificates import TrustList, parse

    clients, file = TrustList(state_of(config)), Path(certificate)
    if file.suffix or file.is_file():
        _change(config, "trust", parse(file.read_bytes(), file))
    else:
        _change(config, "trust", clients.find(clients.rejected, certificate))


@certs.command()
@click.argument("thumbprint")
@config_option
def untrust(thumbprint: str, config: Path) -> None:
    """Shut a client out, and end its sessions."""
    from meltgate.certificates import TrustList

    clients = TrustList(state_of(config))
    _change(config, "untrust", clients.find(clients.trusted, thumbprint))


@certs.command()
@config_option
def renew(config: Path) -> None:
    """Make a new certificate and key for the gateway. Every peer must then trust it afresh."""
    _change(config, "renew")


@click.command("hash-password")
def hash_password() -> None:
    """Ask for an OPC UA user's password, and print its `password_hash`."""
    from meltgate.system.passwords import hashed

    password = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    click.echo(hashed(password))


def _change(config: Path, action: str, certificate: Any = None) -> None:
    """A running gateway makes the change itself, since only it may write its journal."""
    from cryptography.hazmat.primitives.serialization import Encoding

    from meltgate.service.control_client import NotRunning, request
    from meltgate.settings import load_settings

    settings = load_settings(config)
    pem = certificate.public_bytes(Encoding.PEM).decode() if certificate else ""
    try:
        click.echo(request(settings.state, "certificates", action=action, pem=pem))
    except NotRunning:
        click.echo(_change_while_stopped(settings, action, pem))


def _change_while_stopped(settings: Any, action: str, pem: str) -> str:
    from meltgate.journal.stopped import in_its_place
    from meltgate.service.certificate_orders import change_certificates

    with in_its_place(settings) as (journal, user):
        return change_certificates(settings, journal, user, action, pem)
