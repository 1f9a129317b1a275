"""Logging to standard error, in the form that journald reads when it is listening."""

import logging
import os

_PRIORITIES = {"DEBUG": 7, "INFO": 6, "WARNING": 4, "ERROR": 3, "CRITICAL": 2}


class _Journald(logging.Formatter):
    """journald adds the time, and takes each line's priority from its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{_PRIORITIES[record.levelname]}>"
        return "\n".join(prefix + line for line in super().format(record).splitlines())


def start_logging(handler: logging.Handler | None = None, verbose: bool = False) -> None:
    handler = handler or logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(_Journald() if "JOURNAL_STREAM" in os.environ else plain)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("meltgate", "meltgate_plugins"):
        logging.getLogger(package).setLevel(logging.DEBUG if verbose else logging.INFO)
    # asyncua logs each retry with a traceback, and at lower levels whole requests with their
    # passwords. What matters of it reaches us as exceptions, which we log once.
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
