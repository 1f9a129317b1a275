"""What each NodeId written with `ns=` meant when it was first read, kept across restarts."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from meltgate.system.files import write_whole
from meltgate_plugins.level2 import node_ids

_URIS = TypeAdapter(dict[str, str])
_log = logging.getLogger(__name__)


class NamespaceCache:
    def __init__(self, state: Path, url: str) -> None:
        self._path = state / "namespaces" / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.json"
        self.uris: dict[str, str] = {}
        """The namespace of each NodeId, as the settings spell it."""
        self._stored: dict[str, str] = {}

    def load(self) -> None:
        if self._path.exists():
            self._stored = _URIS.validate_json(self._path.read_bytes())
            self.uris |= self._stored

    def store(self) -> None:
        if self.uris == self._stored:
            return
        self._stored = dict(self.uris)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self._path, _URIS.dump_json(self.uris, indent=1))
        except OSError as error:
            _log.warning("cannot remember Level-2's namespaces (%s): write tags with nsu=", error)

    def warn_of_shifts(self, namespaces: Sequence[str]) -> None:
        meant = {(node_ids.parse(node).NamespaceIndex, uri) for node, uri in self.uris.items()}
        for index, uri in meant:
            if uri in namespaces and namespaces.index(uri) != index:
                _log.warning(
                    "Level-2 has renumbered ns=%d, and is followed: write nsu=%s", index, uri
                )
