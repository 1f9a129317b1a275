"""What training or evaluation found, and the verdict on it in plain words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meltgate.bundles import Bundle
from meltgate.learning.report import Tone, amount, score_table
from meltgate.tables import Table
from meltgate_plugins.endpoint.assessment import NAIVE, PAPER, RUNNING, RUNNING_HEATS, Assessment
from meltgate_plugins.endpoint.details import END, START, UNPLANNED, Details
from meltgate_plugins.endpoint.quantities import QUANTITIES
from meltgate_plugins.endpoint.records import Records

TITLES = {
    END: "This model, at the end",
    START: "This model, at the start",
    UNPLANNED: "At the start, with no plans",
    PAPER: "The paper's method, at the end",
    NAIVE: "Guessing the training median",
    RUNNING: f"Guessing from the last {RUNNING_HEATS} heats",
}
_FAIR_COVERAGE = (0.85, 0.95)


@dataclass(frozen=True)
class Findings:
    bundle: Bundle
    assessments: Sequence[Assessment]
    basis: str
    """Which heats were scored."""
    dropped: Mapping[str, Sequence[int]]
    """Lines of the file, by reason."""
    left_out: Mapping[str, str]
    """The reason, by column."""
    unseen: bool = True

    @property
    def tone(self) -> Tone:
        skilled = [END in each.skilled for each in self.assessments]
        if not self.unseen or not any(skilled):
            return "bad"
        return "good" if all(skilled) and self.bundle.card.origin == "plant" else "uncertain"

    @property
    def verdict(self) -> list[str]:
        if not self.unseen:
            return ["No verdict: the model was trained on these heats.", self.basis]
        headline = " ".join(
            f"End {each.quantity.word}: {'' if END in each.skilled else 'no '}better than guessing."
            for each in self.assessments
        )
        trained = Details.of(self.bundle.card).targets
        accounts = (_account(a, END in trained[a.quantity.name].skilled) for a in self.assessments)
        paragraphs = [headline, *accounts, self.basis]
        if self.bundle.card.origin == "simulated":
            paragraphs.append("The model was trained on simulated heats, and suits no real plant.")
        return paragraphs

    def as_text(self) -> str:
        lines = self.verdict
        for each in self.assessments:
            header, rows = score_table(titled_scores(each), each.quantity.unit)
            table = [[each.quantity.name, *header[1:]], *rows]
            first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
            lines.append("")
            for name, *cells in table:
                lines.append("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]))
        lines.append("")
        lines += [f"Column left out: {name} {why}" for name, why in self.left_out.items()]
        lines += [f"Rows left out: {len(n)} ({why})" for why, n in self.dropped.items() if n]
        return "\n".join(lines).rstrip()


def titled_scores(assessment: Assessment) -> dict[str, dict[str, float]]:
    scores = assessment.scores
    return {title: scores[name] for name, title in TITLES.items() if name in scores}


def unused_rows(table: Table, records: Records) -> dict[str, list[int]]:
    """By reason, the lines that were left out, or whose result was."""
    unused = defaultdict(list)
    for line, reason in table.dropped:
        unused[reason].append(line)
    lines = np.array(table.lines)
    unused["repeats an earlier row"] = np.delete(lines, records.rows).tolist()
    for target, results in records.heats.measured.items():
        quantity, absent = QUANTITIES[target], np.isnan(results)
        outside = (
            f"{target} is outside {quantity.span[0]:g} to {quantity.span[1]:g}: a failed probe"
        )
        unused[f"no {target}"] = lines[records.rows[absent]].tolist()
        unused[outside] = lines[records.rows[~absent & ~quantity.possible(results)]].tolist()
    return unused


def _account(assessment: Assessment, skilled_in_training: bool) -> str:
    quantity, scores = assessment.quantity, assessment.scores
    end, unit = scores[END], quantity.unit
    guessed = min(scores[NAIVE]["mae"], scores[RUNNING]["mae"])
    sentences = [
        f"With every input final, the {quantity.word} is off by {amount(end['mae'], unit)} on "
        f"average, against {amount(guessed, unit)} for guessing; "
        f"{end[f'within_{quantity.band:g}']:.0%} of {end['count']:,.0f} heats are within "
        f"±{quantity.band:g} {quantity.error_unit}."
    ]
    if END not in assessment.skilled:
        # Quality follows the scores at training, whatever a later evaluation finds.
        outcome = "" if skilled_in_training else ", so no forecast will be Good"
        sentences.append(f"Any gain is under 5% or could be luck{outcome}.")
    else:
        judged = "still better" if START in assessment.skilled else "no better"
        start = amount(scores[START]["mae"], unit)
        sentences.append(f"At the stage's start it is off by {start}, {judged} than guessing.")
    if not _FAIR_COVERAGE[0] <= end["coverage"] <= _FAIR_COVERAGE[1]:
        sentences.append(f"Its 90% interval held {end['coverage']:.0%} of the results.")
    if drifted := int(assessment.forecasts[END].drifting.sum()):
        sentences.append(f"The drift flag was up for {drifted:,} heats.")
    return " ".join(sentences)
