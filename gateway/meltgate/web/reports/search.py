"""Finding past heats by id, grade and time."""

from typing import Any, NamedTuple

from meltgate.web.reports import heat
from meltgate.web.reports.stay import Reporter

PAGE = 30


class Search(NamedTuple):
    part_of_id: str
    grade: str
    start: float
    end: float
    before: float
    """Where the last page stopped."""


def view(reporter: Reporter, search: Search) -> dict[str, Any]:
    found = reporter.journal.search(*search, most=PAGE + 1)
    # The next page starts strictly before a time, so heats of one instant stay together.
    more = found[PAGE][1] if len(found) > PAGE else None
    shown = [each for each in found[:PAGE] if each[1] != more] or found[:PAGE]
    heats = []
    for name, at in shown:
        if stays := heat.reports(reporter, name, at):
            results = [heat.results(report) for report in stays]
            heats.append({"heat": name, "at": at, "grade": heat.grade(stays), "stays": results})
    return {"heats": heats, "before": None if more is None else shown[-1][1]}
