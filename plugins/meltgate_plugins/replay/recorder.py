"""The `frames` recorder: each converter's blows, a file for each heat, within a size cap."""

import logging
import shutil
from functools import partial

from pydantic import Field

from meltgate.api import (
    PROBES,
    Arrived,
    Changed,
    Departed,
    Frame,
    Framed,
    Probed,
    Recorder,
    Reset,
    Section,
    SettingsPath,
    Site,
    Stage,
    Stay,
    Step,
    UserError,
)
from meltgate_plugins.replay import recording
from meltgate_plugins.replay.tape import Tape, reading_of

_log = logging.getLogger(__name__)
_MOST_TAPES = 64
_GB = 1e9


class RecorderSettings(Section):
    folder: SettingsPath | None = None
    """Where the recordings go. The default is `frames` in the state folder."""
    max_gb: float = Field(20, gt=0)
    """The oldest recordings are deleted to keep the folder below this size."""
    keep_free_gb: float = Field(1, ge=0)
    """No frames are stored while the disk has less room than this, which the journal needs."""
    frame_rate_hz: float = Field(2, gt=0, le=10)
    """The most frames stored each second."""


class FrameRecorder(Recorder):
    Settings = RecorderSettings

    def __init__(self, settings: RecorderSettings, site: Site) -> None:
        self._settings, self._simulated = settings, site.demo
        self._folder = settings.folder or site.state / "frames"
        self._converters = set(site.named(Stage.BOF))
        if not self._converters:
            raise UserError('the frames recorder needs a station with stage = "bof"')
        self._tapes: dict[str, Tape | None] = {}
        """By stay, the most recently used last. None marks a stay that can't be recorded."""
        self._room = 0.0
        """Bytes that may be written before the folder needs measuring again."""
        self._faults: dict[bool, OSError] = {}
        """Why the last write of a frame (True), or of readings alone, failed."""

    def record(self, step: Step) -> None:
        for event in step.events:
            if isinstance(event, Reset) or event.stay is None:
                continue
            stay = event.stay
            if stay.station not in self._converters:
                continue
            tape = self._tape(stay, step.now, isinstance(event, Arrived))
            if tape is None:
                continue
            match event:
                case Framed(frame=frame) if tape.wants(frame, self._settings.frame_rate_hz):
                    self._write(tape, frame)
                case Changed() | Probed() | Departed():
                    tape.note(step.now, reading_of(event))
        self._flush(sync=any(isinstance(event, Probed | Departed) for event in step.events))
        for error in self._faults.values():
            # The host logs this once, and keeps its alarm up for as long as we raise.
            raise OSError(f"heats are not being recorded in {self._folder}: {error}")

    def close(self) -> None:
        self._flush(sync=True)

    def _flush(self, sync: bool) -> None:
        for tape in self._tapes.values():
            if tape is not None and tape.waiting:
                self._write(tape, sync=sync)

    def _tape(self, stay: Stay, now: float, arriving: bool) -> Tape | None:
        known = stay.key in self._tapes
        tape = self._tapes.pop(stay.key) if known else self._open(stay, now, arriving)
        self._tapes[stay.key] = tape
        if len(self._tapes) > _MOST_TAPES:
            del self._tapes[next(iter(self._tapes))]
        return tape

    def _open(self, stay: Stay, now: float, arriving: bool) -> Tape | None:
        joined = stay.joined or not arriving
        header = recording.Header(stay.station, stay.heat, stay.began, joined, self._simulated)
        tape = Tape(self._folder / header.file_name, header)
        try:
            if tape.path.exists():
                tape.catch_up()
            elif stay.ended is not None and not arriving:
                return None  # A late result, for a heat that was never recorded or is deleted.
        except (OSError, UserError) as error:
            _log.warning("heat %s is not being recorded: %s", stay.heat, error)
            return None
        if not arriving:
            # We are not shown what happened while the gateway was down, only where it led.
            held = [r for r in stay.values.copy().values() if r.signal not in PROBES]
            for reading in [*held, *(reading_of(Probed(stay, p)) for p in stay.probes.copy())]:
                tape.note(now, reading)
        return tape

    def _write(self, tape: Tape, frame: Frame | None = None, sync: bool = False) -> None:
        try:
            tape.write(frame, partial(self._make_room, tape, frame is not None), sync)
        except OSError as error:
            self._faults[frame is not None] = error
        else:
            self._faults.pop(False, None)
            self._faults.pop(frame is not None, None)

    def _make_room(self, tape: Tape, for_frame: bool, needed: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if for_frame and shutil.disk_usage(self._folder).free < self._settings.keep_free_gb * _GB:
            raise OSError(f"the disk has less than {self._settings.keep_free_gb:g} GB free")
        if needed > self._room:
            # Folders below ours are someone's own selection, and are left alone.
            files = sorted(self._folder.glob(f"*{recording.SUFFIX}"))
            sizes = {path: path.stat().st_size for path in files}
            self._room = self._settings.max_gb * _GB - sum(sizes.values())
            for path in files:
                if needed > self._room and path != tape.path:
                    path.unlink()
                    self._room += sizes[path]
        if needed > self._room:
            raise OSError(f"one heat needs more than max_gb = {self._settings.max_gb:g}")
        self._room -= needed
