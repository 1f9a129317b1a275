"""One zip file from which a spare computer can take the gateway's place."""

import shutil
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from meltgate.api import UserError
from meltgate.bundles import write_bundle
from meltgate.journal import FILE, JournalReader, owning
from meltgate.service.models import Models
from meltgate.settings import load_settings
from meltgate.system.files import hand_back

_SETTINGS = "meltgate.toml"
_STATE_FOLDERS = ("certificates", "models", "namespaces")


def back_up(config: Path, archive: Path) -> None:
    """The gateway may be running. The file holds its private key, so it is the owner's alone."""
    state = load_settings(config).state
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        journal, draft = Path(scratch, FILE), Path(scratch, "draft")
        with JournalReader(state) as reader:
            reader.copy_to(journal)
        draft.touch(mode=0o600)
        with zipfile.ZipFile(
            draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as packed:
            packed.write(config, _SETTINGS)
            packed.write(journal, f"state/{FILE}")
            for path in (p for name in _STATE_FOLDERS for p in (state / name).rglob("*")):
                packed.write(path, f"state/{path.relative_to(state)}")
            folder = config.resolve().parent
            for path in set(_named_files(tomllib.loads(config.read_text("utf-8-sig")), folder)):
                if path.is_relative_to(folder):
                    packed.write(path, f"beside/{path.relative_to(folder)}")
        draft.replace(archive)


def restore(archive: Path, config: Path) -> Path:
    """Settings that exist already are kept, and a journal is never overwritten."""
    try:
        with zipfile.ZipFile(archive) as packed:
            if packed.testzip() or f"state/{FILE}" not in packed.namelist():
                raise zipfile.BadZipFile
            config.parent.mkdir(parents=True, exist_ok=True)
            if not config.exists():
                config.write_bytes(packed.read(_SETTINGS))
            state = load_settings(config).state
            with owning(state), tempfile.TemporaryDirectory(dir=state) as scratch:
                if (state / FILE).exists():
                    raise UserError(f"{state} already holds a journal: move the folder away first")
                packed.extractall(scratch)
                _move_in(Path(scratch, "beside"), config.parent, replace=False)
                for key in Path(scratch, "state").rglob("*.pem"):
                    key.chmod(0o600)
                _move_in(Path(scratch, "state"), state, replace=True)
    except (zipfile.BadZipFile, zlib.error):
        raise UserError(f"{archive} is damaged, or is no backup of meltgate's") from None
    hand_back(state)
    _put_back_bundles(config)
    return state


def _put_back_bundles(config: Path) -> None:
    """Those that the settings name elsewhere are in the backup only as the gateway's own copies."""
    settings = load_settings(config)
    models = Models(settings)
    for slot in models.slots.values():
        folder = settings.stations[slot.station].models.get(slot.kind)
        if folder and slot.configured and not folder.exists():
            write_bundle(models.bundle(slot.configured), folder)


def _named_files(setting: Any, folder: Path) -> Iterator[Path]:
    """The certificates and bundles that the settings point to."""
    if isinstance(setting, dict):
        for value in setting.values():
            yield from _named_files(value, folder)
    elif isinstance(setting, str) and len(setting) < 250:
        path = (folder / setting).resolve()
        if path.is_file():
            yield path
        elif (path / "card.json").is_file():
            yield from filter(Path.is_file, path.iterdir())


def _move_in(source: Path, folder: Path, *, replace: bool) -> None:
    for path in filter(Path.is_file, list(source.rglob("*"))):
        target = folder / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        if replace or not target.exists():
            shutil.move(path, target)
