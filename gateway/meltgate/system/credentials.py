"""The service's systemd credentials, also for a command that runs outside the service."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meltgate.errors import UserError

_VARIABLE = "CREDENTIALS_DIRECTORY"


def read_credential(name: str) -> str:
    cure = (
        f"put the password in {name}.password beside the settings, as UTF-8, and add "
        f"LoadCredential={name}:FILE to the service. `meltgate check` may need sudo to read it"
    )
    try:
        return Path(os.environ[_VARIABLE], name).read_text("utf-8").rstrip("\r\n")
    except (KeyError, OSError, UnicodeError):
        # A decoding error quotes the secret, so it must not become this error's cause.
        raise UserError(f"the credential {name} cannot be read: {cure}") from None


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
