"""The service's systemd credentials, for a command that runs outside the service."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_VARIABLE = "CREDENTIALS_DIRECTORY"


@contextmanager
def credentials_from(folder: Path) -> Iterator[None]:
    """Offer each `NAME.password` in the folder as the credential NAME, unless systemd offers some.

    They are links, so no password is copied.
    """
    if _VARIABLE in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory() as offered:
        for path in folder.glob("*.password"):
            Path(offered, path.stem).symlink_to(path.absolute())
        os.environ[_VARIABLE] = offered
        try:
            yield
        finally:
            del os.environ[_VARIABLE]
