"""`meltgate browse`."""

from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("url")
@click.argument("words", nargs=-1)
@click.option(
    "--server-certificate",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Encrypt, and accept only the server with this certificate.",
)
@click.option(
    "--save-certificate",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Only save the server's certificate to this new file, and show its thumbprint.",
)
@click.option("--unencrypted", is_flag=True, help="Allow a link with no security off loopback.")
@click.option("--user", help="Log in as this user. The password is asked for.")
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default="state",
    show_default=True,
    help="The gateway's state folder, whose certificate the server must trust.",
)
@click.option(
    "--max-nodes",
    type=click.IntRange(1),
    default=100_000,
    show_default=True,
    help="Stop looking after this many nodes.",
)
def browse(
    url: str,
    words: tuple[str, ...],
    server_certificate: Path | None,
    save_certificate: Path | None,
    unencrypted: bool,
    user: str | None,
    state: Path,
    max_nodes: int,
) -> None:
    """List a Level-2 server's tags, ready to paste as settings.

    Given WORDS, list only the tags whose path or NodeId holds them all.
    """
    import asyncio

    from meltgate.api import UserError
    from meltgate.system.ownership import handing_back
    from meltgate_plugins.level2 import link, security
    from meltgate_plugins.level2.browsing import list_tags

    async def fetch_certificate(path: Path) -> None:
        settings = _connection(url=url, security="none")
        certificate = await link.offered_certificate(settings.url, settings.timeout_s)
        with path.open("xb") as file:
            file.write(certificate)
        click.echo(f"Saved {path}. Before you use it, check that the server's own tools show the")
        click.echo(f"thumbprint {security.fingerprint(certificate)}.")

    async def show_tags() -> None:
        settings = _connection(
            url=url,
            security="none" if unencrypted else None,
            server_certificate=server_certificate,
            user=user,
            password=click.prompt("Password", hide_input=True, err=True) if user else None,
        )
        async with link.connect(settings, state) as session:
            tags, whole = await list_tags(session, words, max_nodes)
        for tag in tags:
            click.echo(tag.as_setting())
        cut = "" if whole else "; the server has more nodes than --max-nodes"
        click.echo(f"# tags found: {len(tags)}{cut}", err=True)

    try:
        if save_certificate:
            asyncio.run(fetch_certificate(save_certificate))
        else:
            with handing_back(state):
                asyncio.run(show_tags())
    except link.LinkError as error:
        raise UserError(_as_options(str(error))) from None


def _connection(**given: Any) -> Any:
    from pydantic import ValidationError

    from meltgate.api import UserError
    from meltgate_plugins.level2.settings import Connection

    try:
        return Connection(**given, timeout_s=15)
    except ValidationError as error:
        fault = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UserError(_as_options(fault)) from None


def _as_options(fault: str) -> str:
    """Faults name settings, which here are options."""
    fault = fault.replace("server_certificate", "--server-certificate")
    return fault.replace('security = "none"', "--unencrypted")
