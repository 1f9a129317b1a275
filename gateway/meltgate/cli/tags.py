"""`tags`."""

from pathlib import Path

import click

from meltgate.cli.settings_option import config_option


@click.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv file, or an .xml file for NodeSet2. Without it, CSV is printed.",
)
@config_option
def tags(out: Path | None, config: Path) -> None:
    """Export the tags that these settings give, for a PLC or SCADA project."""
    from tempfile import TemporaryDirectory

    from meltgate.opcua.export import write_nodeset, write_tag_list
    from meltgate.service.gateway import Gateway
    from meltgate.settings import load_settings

    gateway = Gateway(load_settings(config))
    if out is None:
        with TemporaryDirectory() as scratch:
            write_tag_list(draft := Path(scratch, "tags.csv"), gateway.outputs.values())
            click.echo(draft.read_bytes(), nl=False)
    elif out.suffix.lower() == ".xml":
        write_nodeset(out, gateway)
    else:
        write_tag_list(out, gateway.outputs.values())
