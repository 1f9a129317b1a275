"""One training in a child process at low priority: export the journal, then run the trainer."""

import asyncio
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from meltgate.api import StationSettings, UserError
from meltgate.settings.retraining import RetrainingSettings


class Job(BaseModel):
    state: Path
    stations: dict[str, StationSettings]
    settings: RetrainingSettings
    only: list[str]
    """The stations to train."""
    since: float
    now: float

    @property
    def folder(self) -> Path:
        return self.state / "retraining"

    @property
    def out(self) -> Path:
        return self.folder / "trained"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"


async def train(job: Job) -> None:
    """Leave a bundle in `job.out` for each station that could be trained, or raise `UserError`."""
    await asyncio.to_thread(shutil.rmtree, job.folder, ignore_errors=True)
    job.folder.mkdir()
    # The unit's home is out of bounds, and matplotlib wants a folder for its cache.
    environment = os.environ | {"MPLCONFIGDIR": str(job.folder), "OPENBLAS_NUM_THREADS": "1"}
    with job.log.open("wb") as log:
        child = await asyncio.create_subprocess_exec(
            *("nice", "-n", str(job.settings.nice), sys.executable, "-P", "-m", __name__),
            stdin=asyncio.subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
            process_group=0,
        )
    assert child.stdin is not None
    try:
        child.stdin.write(job.model_dump_json().encode() + b"\n")
        status = await asyncio.wait_for(child.wait(), 60 * job.settings.timeout_min)
    except TimeoutError:
        raise UserError(f"it took more than {job.settings.timeout_min:g} minutes") from None
    finally:
        # The whole group, since a trainer may have workers of its own.
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        await child.wait()
        child.stdin.close()
        await asyncio.to_thread(shutil.rmtree, job.folder / "records", ignore_errors=True)
    if status < 0:
        raise UserError(f"it was ended by signal {-status}")
    if status:
        last_line = job.log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise UserError(last_line[:300] or f"it ended with status {status}")


def _work(job: Job) -> None:
    from meltgate.journal import JournalReader
    from meltgate.records.exchange import write_training_files
    from meltgate.system.discovery import installed

    trainer, records = installed("trainers", job.settings.trainer), job.folder / "records"
    span_s = min(job.settings.days * 86_400, job.now - job.since)
    with JournalReader(job.state) as journal:
        for line in write_training_files(journal, job.stations, records, span_s, job.since):
            print(line, flush=True)
    stations = (f"--station={name}={each.stage}" for name, each in job.stations.items())
    only = (f"--only={name}" for name in job.only)
    trainer.main([str(records), f"--out={job.out}", *stations, *only])


def _end_with_the_gateway() -> None:
    """The gateway holds the other end of our input, which closes however it dies."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    # When memory runs out, the kernel is to end the training and not the gateway.
    Path("/proc/self/oom_score_adj").write_text("1000")
    given = Job.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_end_with_the_gateway, daemon=True).start()
    try:
        _work(given)
    except UserError as error:
        sys.exit(str(error))
