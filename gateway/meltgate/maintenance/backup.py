"""One zip file from which a spare computer can take the gateway's place."""

import tomllib
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from meltgate.api import UserError
from meltgate.journal import FILE, copy_of_journal
from meltgate.system.files import replacing

SETTINGS, STATE, BESIDE = "meltgate.toml", "state/", "beside/"
"""The archive's parts: the settings, the state folder, and the files beside the settings."""
JOURNAL = f"{STATE}{FILE}"
_STATE_FOLDERS = ("certificates", "models", "namespaces")


def back_up(
    config: Path, state: Path, archive: Path, *, history: bool = True, mode: int = 0o600
) -> None:
    """The gateway may be running. The file holds its private key, hence the `mode`."""
    with (
        copy_of_journal(state, archive.parent, history=history) as journal,
        replacing(archive, mode) as draft,
        zipfile.ZipFile(
            draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as packed,
    ):
        packed.write(config, SETTINGS)
        for name, path in _files(config, state).items():
            try:
                with suppress(FileNotFoundError):  # The gateway has just deleted it.
                    packed.write(path, name)
            except PermissionError:
                raise UserError(
                    f"you may not read {path}: use sudo, or let its group read it (chmod g+r)"
                ) from None
        packed.write(journal, JOURNAL)


def _files(config: Path, state: Path) -> dict[str, Path]:
    """By their names in the archive."""
    kept = (path for name in _STATE_FOLDERS for path in (state / name).rglob("*"))
    files = {f"{STATE}{path.relative_to(state)}": path for path in kept if not path.is_dir()}
    folder = config.resolve().parent
    for path in _named_files(tomllib.loads(config.read_text("utf-8-sig")), folder):
        if path.is_relative_to(folder):
            files[f"{BESIDE}{path.relative_to(folder)}"] = path
    return files


def _named_files(setting: Any, folder: Path) -> Iterator[Path]:
    """The certificates and bundles that the settings point to."""
    if isinstance(setting, dict | list):
        for value in setting.values() if isinstance(setting, dict) else setting:
            yield from _named_files(value, folder)
    elif isinstance(setting, str):
        with suppress(OSError, ValueError):  # Most text is no path.
            path = (folder / setting).resolve()
            if path.is_file():
                yield path
            elif (path / "card.json").is_file():
                yield from filter(Path.is_file, path.iterdir())
