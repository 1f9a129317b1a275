"""The `meltgate` command.

`--help` loads every command's module, so each imports what it works with inside its function.
"""

import os
import sqlite3
from typing import Any

import click

from meltgate.errors import UserError
from meltgate.system.discovery import installed, offered

_IF_DAMAGED = "Stop the gateway and run `meltgate repair`"
_IF_SOUND = "That is no damage: check the free space and your permissions, or try with sudo"


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Commands found by entry point, with the user's errors shown as one message."""

    def __init__(self, *args: Any, entry_group: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._entry_group = entry_group

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *offered(self._entry_group).names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in offered(self._entry_group).names:
            return self.commands.get(cmd_name)
        command: click.Command = installed(self._entry_group, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise _Refusal(str(error)) from error
        except sqlite3.DatabaseError as error:
            from meltgate.journal import is_damage

            if is_damage(error):
                raise _Refusal(f"the journal is damaged: {error}. {_IF_DAMAGED}") from error
            raise _Refusal(f"the journal cannot be used: {error}. {_IF_SOUND}") from error
        except BrokenPipeError:
            raise
        except OSError as error:
            named = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise _Refusal(named) from error


@click.group(cls=_Commands, entry_group="commands")
@click.version_option(package_name="meltgate")
def main() -> None:
    """Predict steel temperature and carbon from converter to caster, and serve them by OPC UA."""
    # Our matrices are small: more BLAS threads only cost time, and make sums vary.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@main.group(cls=_Commands, entry_group="trainers")
def train() -> None:
    """Train a model on a plant's records."""
