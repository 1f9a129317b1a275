"""Unpacking a backup. The journal comes last, so a restore that was cut short can be run again."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from meltgate.api import UserError
from meltgate.bundles import write_bundle
from meltgate.certificates import KEY_MODE
from meltgate.journal import FILE, adopt_log, owning
from meltgate.maintenance.backup import BESIDE, JOURNAL, SETTINGS, STATE
from meltgate.service.models import Models
from meltgate.settings import Settings, load_settings
from meltgate.system.files import replacing
from meltgate.system.ownership import as_owner

_CHUNK_BYTES = 1 << 20


def restore(archive: Path, config: Path) -> str:
    """Settings that exist already are kept, and a journal is never overwritten."""
    with _opened(archive) as packed:
        if not config.exists():
            _unpack(packed, SETTINGS, config)
        settings = load_settings(config)
        state = settings.state
        with _owning_as_owner(state):
            if (state / FILE).exists() and not _is_unpacked(packed, JOURNAL, state / FILE):
                raise UserError(
                    f"{state} already holds a journal: move the folder away first, or add the "
                    "backup's heats to it with `meltgate repair --backup`"
                )
            for name, path in _members(packed, BESIDE, config.parent):
                if not path.exists():
                    _unpack(packed, name, path)
            with as_owner(state):
                for name, path in _members(packed, STATE, state):
                    if name != JOURNAL:
                        _unpack(packed, name, path)
            _put_back_bundles(settings)
            with as_owner(state):
                if not (state / FILE).exists():
                    kept = adopt_log(state)
                    _unpack(packed, JOURNAL, state / FILE)
                    if kept:
                        return f"Restored {state}. What was left of its last journal is {kept}*"
    return f"Restored {state}"


@contextmanager
def journal_in(archive: Path, folder: Path) -> Iterator[IO[bytes]]:
    """A backup's journal, unpacked into a nameless file on the disk of `folder`."""
    with _opened(archive) as packed, tempfile.TemporaryFile(dir=folder) as file:
        with packed.open(JOURNAL) as journal:
            shutil.copyfileobj(journal, file)
        yield file


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    """Every byte is checked before any is used."""
    try:
        with zipfile.ZipFile(archive) as packed:
            names = packed.namelist()
            escapes = any(".." in PurePosixPath(name).parts or "//" in name for name in names)
            if escapes or not {SETTINGS, JOURNAL} <= set(names) or packed.testzip():
                raise zipfile.BadZipFile
            yield packed
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise UserError(f"{archive} is damaged, or is no backup of meltgate's") from None


@contextmanager
def _owning_as_owner(state: Path) -> Iterator[None]:
    """The lock's file must be the service's too."""
    with ExitStack() as stack:
        with as_owner(state):
            stack.enter_context(owning(state))
        yield


def _members(packed: zipfile.ZipFile, part: str, folder: Path) -> Iterator[tuple[str, Path]]:
    for name in packed.namelist():
        if name.startswith(part) and not name.endswith("/"):
            yield name, folder / name.removeprefix(part)


def _unpack(packed: zipfile.ZipFile, name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        replacing(path, KEY_MODE if name.startswith(STATE) else None) as draft,
        packed.open(name) as member,
        draft.open("wb") as file,
    ):
        shutil.copyfileobj(member, file)


def _is_unpacked(packed: zipfile.ZipFile, name: str, path: Path) -> bool:
    with packed.open(name) as member, path.open("rb") as file:
        while (chunk := member.read(_CHUNK_BYTES)) == file.read(_CHUNK_BYTES):
            if not chunk:
                return True
    return False


def _put_back_bundles(settings: Settings) -> None:
    """Those that the settings name elsewhere are in the backup only as the gateway's own copies."""
    models = Models(settings)
    for slot in models.slots.values():
        folder = settings.stations[slot.station].models.get(slot.kind)
        if folder and slot.configured and not (folder / "card.json").exists():
            write_bundle(models.bundle(slot.configured), folder)
