"""Bar charts as HTML, and other charts as SVG. Labels stay text, so the browser's fonts can draw any script."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ops.reports.blocks import Bars, Chart, Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE = "#1a5a96"
RED = "#b3261e"
GREY = "#5f6670"
FIRST_BARS = 12
MAX_BARS = 500
WIDTH = 4.6  # inches. A phone shows a drawing of this width with text that can still be read
_STYLE: Any = {
    "text.parse_math": False,  # or a name with two dollar signs is drawn as a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "demi-ops",
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def chart(title: str, description: str, draw: Callable[[Axes], None], height: float = 3.0) -> Chart:
    """Draw a chart as SVG. If drawing fails, the chart is shown as its description."""
    try:
        return Chart(title, description, _svg(draw, height))
    except Exception as error:
        return Chart(title, description, svg="", fault=f"{type(error).__name__}: {error!s:.200}")


def _svg(draw: Callable[[Axes], None], height: float) -> str:
    import matplotlib.style  # imported late: it takes a second to load, and many reports have no chart
    from matplotlib.figure import Figure

    # Starting from the defaults sets aside the user's matplotlibrc.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(WIDTH, height), layout="constrained")
        draw(figure.subplots())
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()


def label(text: str, width: int = 200) -> str:
    """Return the text as one short line, without control characters."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def bars(
    title: str,
    counts: Mapping[str, float],
    *,
    largest_first: bool = True,
    opens: Callable[[str], Selection] | None = None,
) -> Bars | None:
    """Return labelled bars, or None if all counts are 0. `opens` gives the filter that a label links to."""
    shown = [(name, round(count)) for name, count in counts.items() if count]
    if largest_first or len(shown) > MAX_BARS:
        shown.sort(key=lambda pair: -pair[1])
    if len(shown) > MAX_BARS:
        title = f"{title} (the largest {MAX_BARS} of {len(shown):,})"
        shown = shown[:MAX_BARS]
    selections = {name: opens(name) for name, _ in shown} if opens else {}
    return Bars(title, shown, selections, FIRST_BARS if largest_first else MAX_BARS) if shown else None
