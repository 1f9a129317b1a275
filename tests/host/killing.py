"""Running a command in a process that is killed just before one of its calls to the system."""

import io
import multiprocessing
import os
import signal
import sqlite3
import sys
from pathlib import Path

from meltgate.cli import main

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        "meltgate.journal.repair",
        "meltgate.maintenance.restore",
        "meltgate.records.exchange",
        "meltgate.records.lab_file",
        "meltgate.service.certificate_orders",
        "meltgate.cli",
    ]
)
_WRITERS = (sqlite3.Connection, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper)
_CHANGES = {os.open, io.open, os.link, os.rename, os.replace, os.unlink, os.mkdir, os.fsync}


def run_killed(work, arguments, moment):
    """Returns how many moments the work has if it got to its end, and None if it was killed."""
    moments = _processes.Value("i", 0, lock=False)
    process = _processes.Process(target=_run, args=(work, arguments, moment, moments))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), (arguments, process.exitcode)
    return None if process.exitcode else moments.value


def command(*arguments):
    main(list(map(str, arguments)), standalone_mode=False)


def _run(work, arguments, moment, moments):
    def count(_frame, event, function):
        if event == "c_call" and (
            function in _CHANGES or isinstance(getattr(function, "__self__", None), _WRITERS)
        ):
            if moments.value == moment:
                os.kill(os.getpid(), signal.SIGKILL)
            moments.value += 1

    with Path(os.devnull).open("w") as sys.stdout:
        sys.setprofile(count)
        work(*arguments)
        sys.setprofile(None)
    sys.stdout = sys.__stdout__
