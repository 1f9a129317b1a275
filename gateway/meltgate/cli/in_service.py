"""Commands that change a running gateway's models and settings."""

import base64
from pathlib import Path
from typing import Any

import click

from meltgate.cli.settings_option import config_option, state_of
from meltgate.service.control_client import request

_station = click.argument("station")
_bundle = click.argument("bundle", type=click.Path(path_type=Path), required=False)
_kind = click.option("--kind", help="The kind of bundle, where the station has several.")


@click.command()
@_station
@_bundle
@click.option("--stop", is_flag=True, help="End the station's shadow instead.")
@_kind
@config_option
def shadow(station: str, bundle: Path | None, stop: bool, kind: str | None, config: Path) -> None:
    """Score a candidate bundle beside the serving one, without serving it."""
    if stop == (bundle is not None):
        raise click.UsageError("give either a BUNDLE or --stop")
    if stop:
        _order(config, "unshadow", station=station, kind=kind)
    else:
        _order(config, "shadow", station=station, bundle=_packed(bundle))


@click.command()
@_station
@_bundle
@_kind
@click.option("--force", is_flag=True, help="Even if it scored worse, or on too few probes.")
@config_option
def promote(station: str, bundle: Path | None, kind: str | None, force: bool, config: Path) -> None:
    """Put the station's shadow, or BUNDLE, into service."""
    _order(config, "promote", station=station, kind=kind, bundle=_packed(bundle), force=force)


@click.command()
@_station
@_kind
@config_option
def rollback(station: str, kind: str | None, config: Path) -> None:
    """Serve the station's previous model again."""
    _order(config, "rollback", station=station, kind=kind)


@click.command()
@_station
@config_option
def reset(station: str, config: Path) -> None:
    """Forget the online corrections learnt at a station."""
    _order(config, "reset", station=station)


@click.command()
@config_option
def reload(config: Path) -> None:
    """Make the running gateway read its settings again."""
    _order(config, "reload")


def _order(config: Path, order: str, **arguments: Any) -> None:
    click.echo(request(state_of(config), order, **arguments))


def _packed(folder: Path | None) -> Any:
    from meltgate.bundles import load_bundle

    if folder is None:
        return None
    bundle = load_bundle(folder)
    networks = {name: base64.b64encode(net).decode() for name, net in bundle.networks.items()}
    return {"card": bundle.card.model_dump(mode="json"), "networks": networks}
