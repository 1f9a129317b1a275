"""One self-contained HTML page: a verdict, then headings, text, tables and figures.

Everything passed in is plain text, and is escaped.
"""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from meltgate.learning.network import Array
from meltgate.learning.scores import BANDS
from meltgate.system.files import write_whole

Tone = Literal["good", "uncertain", "bad"]
BLUE, ORANGE, GREY = "#1f5f9e", "#c8590a", "#8a929b"
_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREY]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,
}


class Report:
    def __init__(self, title: str, verdict: Sequence[str], tone: Tone = "good") -> None:
        """`verdict` is the paragraphs that open the page; the first is its headline."""
        self._head = {"title": title, "verdict": verdict, "tone": tone}
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self._blocks.append({"kind": "text", "text": text})

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
    ) -> None:
        """Columns that hold only figures are set flush right."""
        cells = [[str(cell) for cell in row] for row in rows]
        numeric = [
            column > 0 and all(_is_figure(row[column]) for row in cells)
            for column in range(len(header))
        ]
        self._blocks.append(
            {"kind": "table", "header": header, "rows": cells, "numeric": numeric, "text": caption}
        )

    def scores(self, rows: Mapping[str, Mapping[str, float]], unit: str, caption: str = "") -> None:
        """A table of results of `scores.score`, by the name of each row."""
        self.table(*score_table(rows, unit), caption)

    @contextmanager
    def figure(self, caption: str, wide: bool = False) -> Iterator[Axes]:
        """Axes to draw on. Figures that are not `wide` stand two abreast."""
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            # A plant's names may be in any script; the tables show what the font cannot.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=(9.6, 3.2) if wide else (4.7, 3.6), layout="tight")
            yield figure.add_subplot()
            image = io.BytesIO()
            figure.savefig(image, format="png", dpi=120, metadata={"Software": None})
        png = base64.b64encode(image.getvalue()).decode()
        self._blocks.append({"kind": "figure", "png": png, "wide": wide, "text": caption})

    def parity(self, measured: Array, predicted: Array, unit: str, caption: str) -> None:
        """Predicted against measured, with the line on which they agree."""
        with self.figure(caption) as axes:
            axes.plot(measured, predicted, ".", markersize=3, alpha=0.45)
            both = np.concatenate([measured, predicted])
            if np.isfinite(both).any():
                ends = np.nanmin(both), np.nanmax(both)
                axes.plot(ends, ends, color=GREY, linewidth=1)
            axes.set(xlabel=f"Measured, {unit}", ylabel=f"Predicted, {unit}")
            if unit == "%":
                self.logarithmic(axes, "xy")

    @staticmethod
    def logarithmic(axes: Axes, which: str) -> None:
        """Give the axes named, `x` or `y` or both, a logarithmic scale with plain numbers."""
        for name in which:
            axes.set(**{f"{name}scale": "log"})
            axis = getattr(axes, f"{name}axis")
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())

    def write(self, path: Path) -> None:
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("meltgate.learning", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        page = pages.get_template("report.html.j2").render(**self._head, blocks=self._blocks)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, page.encode())


def error_unit(unit: str) -> str:
    """The unit of a difference between two values."""
    return "K" if unit == "°C" else unit


def amount(error: float, unit: str) -> str:
    """A difference, with its unit and as many digits as mean something."""
    return f"{error:.{_digits(unit)}f} {error_unit(unit)}"


def score_table(
    rows: Mapping[str, Mapping[str, float]], unit: str
) -> tuple[list[str], list[list[str]]]:
    """A header and rows of text for results of `scores.score`, less the columns that none has."""
    of, size = error_unit(unit), f".{_digits(unit)}f"
    columns = {
        "count": ("Count", ",.0f"),
        "mae": (f"MAE, {of}", size),
        "rmse": (f"RMSE, {of}", size),
        "bias": (f"Bias, {of}", f"+{size}"),
        **{f"within_{band:g}": (f"±{band:g} {of}", ".1%") for band in BANDS[unit]},
        "coverage": ("In interval", ".1%"),
        "width": (f"Width, {of}", size),
    }
    shown = {key: form for key, form in columns.items() if any(key in s for s in rows.values())}
    cells = [
        [name, *(format(found[k], spec) if k in found else "–" for k, (_, spec) in shown.items())]
        for name, found in rows.items()
    ]
    return ["", *(title for title, _ in shown.values())], cells


def _digits(unit: str) -> int:
    return 2 if unit == "°C" else 4


def _is_figure(cell: str) -> bool:
    return not cell.strip("0123456789+-–.,%e K")
