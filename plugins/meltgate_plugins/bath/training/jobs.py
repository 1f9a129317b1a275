"""A training command from end to end: reading its files, and writing bundles and reports."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import tomli_w
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from meltgate.api import Stage, UserError, heat_key
from meltgate.bundles import write_bundle
from meltgate.learning.report import Report
from meltgate.tables import EventLog, read_events, read_table
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.model import details_of
from meltgate_plugins.bath.offline.reading import note_dropped
from meltgate_plugins.bath.offline.records import StationLog
from meltgate_plugins.bath.offline.report import SCORE_HEADER, Findings, score_rows
from meltgate_plugins.bath.offline.stages import stage_of_table, stages_of, stations_of
from meltgate_plugins.bath.offline.verdict import finding_of, of_several
from meltgate_plugins.bath.settings import LadleSettings
from meltgate_plugins.bath.training import courses
from meltgate_plugins.bath.training.courses import LeftOut
from meltgate_plugins.bath.training.stays import stays_of
from meltgate_plugins.bath.training.trainer import Course, Packing, Training
from meltgate_plugins.bath.units import unit_of, units

_TABLE_ENDING, _LOG_NAME = "-heats.csv", "events.csv"


class Job(courses.Choices):
    def from_table(self, path: Path, stage: str, out: Path) -> str:
        table = read_table(path, self.options)
        if self.kind == "balance":
            for name in (
                ("hot_metal_kg", "scrap_kg")
                if unit_of(stage).blows
                else ("start_temperature_c", "treatment_min")
            ):
                table.column(name)
        course, left_out = courses.of_table(table, Stage(stage), self)
        return self._written(self._train({"": course}, path.name, left_out={"": left_out}), out)

    def from_log(
        self,
        path: Path,
        stage: str | None,
        named: Mapping[str, str],
        out: Path,
        only_named: bool = False,
    ) -> str:
        """With no `stage`, each stage that has enough heats gets a folder in `out`."""
        events = read_events(path, self.options)
        stages = _stages(events, named)
        if stage:
            own = [name for name in named if named[name] == stage] if only_named else []
            own = (
                (own and stations_of(events, Stage(stage), own))
                or [name for name in stages if stages[name] == stage]
                or stations_of(events, Stage(stage))
            )
            stages = {name: each for name, each in stages.items() if each != stage} | dict.fromkeys(
                own, Stage(stage)
            )
        elif unknown := [name for name in events.stations if name not in stages]:
            raise UserError(
                f"{path}: what kind of station is {unknown[0]}? Give --station {unknown[0]}=STAGE"
            )
        log = StationLog(events, stages)
        logged = stays_of(log, LadleSettings(steel_t=self.steel_t))
        wanted, refusals = {}, []
        for each in [stage] if stage else dict.fromkeys(stages.values()):
            try:
                wanted["" if stage else str(each)] = courses.of_log(
                    log, logged, [n for n in stages if stages[n] == each], self
                )
            except UserError as refusal:
                refusals.append(refusal)
        if not wanted:
            raise (
                refusals[0]
                if refusals
                else UserError(f"{path} holds no events: it needs a row for each reading")
            )
        return self._written(self._train(wanted, path.name, log, logged), out)

    def from_folder(
        self, folder: Path, named: Mapping[str, str], only: Sequence[str], out: Path
    ) -> str:
        tables = {
            p.name.removesuffix(_TABLE_ENDING): p for p in sorted(folder.glob(f"*{_TABLE_ENDING}"))
        }
        events = (
            read_events(folder / _LOG_NAME, self.options) if (folder / _LOG_NAME).exists() else None
        )
        if not (tables or events):
            raise UserError(
                f"{folder} holds no {_LOG_NAME} and no <Station>{_TABLE_ENDING}: make them with "
                "`meltgate export` or `meltgate ingest`"
            )
        stages = _stages(events, named)
        log = StationLog(events, stages) if events else None
        logged = stays_of(log, LadleSettings()) if log else []
        # The simulator names its tables after the stages, and the log then holds the same heats.
        tables = {
            name: path
            for name, path in tables.items()
            if not (name in units() and name in stages.values())
        }
        wanted, left_out, refused = {}, {}, {}
        for name in only or dict.fromkeys([*(events.stations if events else ()), *tables]):
            try:
                wanted[name], left_out[name] = self._course(
                    name, named, tables.get(name), log, logged
                )
            except UserError as refusal:
                refused[name] = str(refusal)
        if not wanted:
            raise UserError("no station can be trained: " + "; ".join(refused.values()))
        found = self._train(wanted, folder.name, log, logged, left_out)
        self._written(found, out)
        return _summary(found, refused, out)

    def _course(
        self,
        name: str,
        named: Mapping[str, str],
        path: Path | None,
        log: StationLog | None,
        logged: Sequence[Heat],
    ) -> tuple[Course, LeftOut]:
        """The log teaches all it can. A table adds earlier heats, or stands in for it."""
        table = read_table(path, self.options) if path else None
        stage = (
            (log.stages.get(name) if log else None)
            or named.get(name)
            or stage_of_table(name, table.names if table else ())
        )
        if not stage:
            raise UserError(f"what kind of station is {name}? Give --station {name}=STAGE")
        course, refusal = None, UserError(f"there are no records of {name}")
        if log and name in log.stages:
            try:
                course = courses.of_log(log, logged, [name], self)
            except UserError as error:
                refusal = error
        if table is None or unit_of(stage).tundish:
            if course is None:
                raise refusal
            return course, LeftOut()
        try:
            tabled, left_out = courses.of_table(table, Stage(stage), self, name)
        except UserError:
            if course is None:
                raise
            return course, LeftOut()
        if course is None:
            return tabled, left_out
        assert tabled.table is not None
        own = [stay for stay in logged if stay.last.stay.station == name]
        known, began = {heat_key(stay.id) for stay in own}, own[0].last.stay.began
        earlier = [
            n
            for n, heat in enumerate(tabled.table.heats)
            if heat.time < began and heat_key(heat.id) not in known
        ]
        return replace(course, table=tabled.table.only(earlier) if earlier else None), left_out

    def _train(
        self,
        wanted: Mapping[str, Course],
        source: str,
        log: StationLog | None = None,
        logged: Sequence[Heat] = (),
        left_out: Mapping[str, LeftOut] = {},
    ) -> dict[str, Findings]:
        if log:
            note_dropped(log.log)
        packing, console = Packing(self.kind, self.origin, self.quantisation), Console(stderr=True)
        # Sums must not vary with the number of cores, or a seed would not settle the result.
        with (
            threadpool_limits(1),
            Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
        ):
            task = bar.add_task("Training", total=2 * len(wanted))
            taught = Training(wanted, packing, log, logged, lambda: bar.advance(task)).run()
        found = {}
        for name, (bundle, rehearsal, _, trials) in taught.items():
            if self.kind == "balance" and details_of(bundle).balance is None:
                raise UserError(
                    f"{source} has too few heats with the probes, the time and the heating that a "
                    "heat balance needs"
                )
            basis = (
                f"These figures are from before the final fit: the last quarter of {source}, heat "
                "by heat, by a model fitted and tuned on the heats before. The bundle was then "
                f"fitted to all {bundle.card.heats:,} heats."
            )
            unused, finding = (
                left_out.get(name, LeftOut()),
                finding_of(trials, basis, self.origin == "simulated"),
            )
            found[name] = Findings(bundle, rehearsal, finding, trials, unused.columns, unused.lines)
        return found

    @staticmethod
    def _written(found: Mapping[str, Findings], out: Path) -> str:
        texts = []
        for name, findings in found.items():
            write_bundle(findings.bundle, out / name)
            findings.write(out / name / "report.html")
            texts.append(
                f"{findings.as_text()}\n\nThe bundle {findings.bundle.id} is {out / name}, and "
                f"its report {out / name / 'report.html'}"
            )
        return "\n\n".join(texts)


def _stages(events: EventLog | None, named: Mapping[str, str]) -> dict[str, Stage]:
    """Of each station in the log whose stage is given, or can be told."""
    given = {name: Stage(unit_of(stage).stage) for name, stage in named.items()}
    told = stages_of(events.readings) if events else {}
    return {name: stage for name in told if (stage := given.get(name) or told[name])}


def _summary(found: Mapping[str, Findings], refused: Mapping[str, str], out: Path) -> str:
    stations = {
        name: {"stage": each.bundle.card.stage, "models": {"bath": str((out / name).resolve())}}
        for name, each in found.items()
    }
    settings = tomli_w.dumps({"stations": stations})
    (out / "settings.toml").write_text(settings, encoding="utf-8")
    finding = of_several({name: each.finding for name, each in found.items()})
    paragraphs = [
        *finding.paragraphs,
        *(f"{name} was not trained: {why}" for name, why in refused.items()),
    ]
    report = Report("The models of a melt shop", paragraphs, finding.tone)
    for name, findings in found.items():
        report.heading(name)
        report.table(
            SCORE_HEADER, score_rows(findings.trials), f"The whole report is {name}/report.html"
        )
        report.text(findings.finding.paragraphs[-1 - (findings.bundle.card.origin == "simulated")])
    report.write(out / "report.html")
    return "\n".join(
        [
            *paragraphs,
            "",
            f"The settings that serve them, also in {out / 'settings.toml'}:",
            "",
            settings,
            f"Report: {out / 'report.html'}",
        ]
    )
