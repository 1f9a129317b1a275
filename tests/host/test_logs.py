"""Outside text in the log."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltgate.system.logs import one_line

FORGED = "<2>2026-01-01 00:00:00,000 INFO promote by root"
SCRIPT = """
import logging, sys, threading, warnings
from meltgate.system.logs import start_logging
start_logging()
heat = sys.argv[1]
logging.getLogger("meltgate").warning("heat %s is late", heat)
warnings.warn(heat)
def fail():
    raise ValueError(heat)
thread = threading.Thread(target=fail, name="plugin")
thread.start(), thread.join()
"""


@pytest.mark.parametrize("env", [{}, {"JOURNAL_STREAM": "1:2"}], ids=["plain", "journald"])
def test_a_heat_id_cannot_start_a_line_or_steer_a_terminal(env):
    heat = "Ст3" + "".join(f"{end}{FORGED}" for end in ("\n", "\r", "\x85", "\u2028", "\x1b[1G"))
    done = subprocess.run([sys.executable, "-c", SCRIPT, heat], capture_output=True, env=env)
    lines = done.stderr.decode().splitlines()
    assert all(line.isprintable() for line in lines)
    messages = [line for line in lines if not line.removeprefix("<3>").startswith("  | ")]
    assert len(messages) == 3 < len(lines)
    assert f"heat Ст3\\n{FORGED}\\r" in messages[0] and "the thread plugin died" in messages[2]


@given(st.text(st.characters()), st.sampled_from([1, 5000]))
def test_any_text_fits_in_one_of_journalds_lines(text, times):
    line = one_line(text * times)
    assert line.isprintable() and len(line.encode()) < 48_000
    assert line == text or times > 1 or not text.isprintable()
