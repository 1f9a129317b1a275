"""Mending the journal of a gateway that is not running."""

from typing import IO

from meltgate.journal.stopped import in_its_place
from meltgate.settings import Settings


def repair(settings: Settings, backup: IO[bytes] | None = None) -> str:
    """Replace the journal if it is damaged, and add what only `backup`, another journal, holds."""
    with in_its_place(settings) as (journal, user):
        journal.verify()
        done = [journal.salvaged or "the journal is sound"]
        if backup is not None:
            done.append(f"added from the backup: {journal.add_lacking(backup)}")
        if journal.salvaged or backup is not None:
            journal.confirm(user, "repair", "; ".join(done))
    return "\n".join(done)
