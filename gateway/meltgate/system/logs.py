"""Logging to standard error, in the form that journald reads when it is listening.

Messages quote heat ids and other outside text, so each is kept to one line of printable characters.
"""

import logging
import os
import threading

_PRIORITIES = {"DEBUG": 7, "INFO": 6, "WARNING": 4, "ERROR": 3, "CRITICAL": 2}
_CONTINUED = "  | "
_LONGEST_LINE = 4000
"""Characters. journald starts a new entry after 48 kB without a line break."""


def one_line(text: str) -> str:
    """Line breaks, terminal codes and invisible characters are spelt out, as in `\\n`."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: _LONGEST_LINE + 1])
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"


class _Formatter(logging.Formatter):
    """One line a message. A traceback's lines follow, each marked so that it can't pass for one."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [record.getMessage()]
        if record.exc_info:
            lines += (_CONTINUED + s for s in self.formatException(record.exc_info).split("\n"))
        if "JOURNAL_STREAM" in os.environ:
            # journald adds the time, and takes each line's priority from its prefix.
            priority = _PRIORITIES.get(record.levelname, _PRIORITIES["INFO"])
            return "\n".join(f"<{priority}>{one_line(line)}" for line in lines)
        return f"{self.formatTime(record)} {record.levelname} " + "\n".join(map(one_line, lines))


def start_logging(handler: logging.Handler | None = None, verbose: bool = False) -> None:
    handler = handler or logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    threading.excepthook = _log_death
    for package in ("meltgate", "meltgate_plugins"):
        logging.getLogger(package).setLevel(logging.DEBUG if verbose else logging.INFO)
    # asyncua logs each retry with a traceback, and at lower levels whole requests with their
    # passwords. What matters of it reaches us as exceptions, which we log once.
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)


def _log_death(death: threading.ExceptHookArgs) -> None:
    name = death.thread.name if death.thread else "of a library"
    logging.getLogger("meltgate").error("the thread %s died", name, exc_info=death.exc_value)
