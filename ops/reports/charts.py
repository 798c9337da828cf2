"""Charts as SVG. Their text stays text, so the browser's fonts draw any orthography."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ops.reports.blocks import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE = "#1a5a96"
RED = "#b3261e"
GREY = "#5f6670"
MAX_BARS = 15
_STYLE: Any = {
    "text.parse_math": False,  # or a name with two dollar signs is drawn as a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "demi-ops",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def chart(title: str, description: str, draw: Callable[[Axes], None], height: float = 3.0, width: float = 9.0) -> Chart:
    """A chart that can't be drawn is shown as its description."""
    try:
        return Chart(title, description, _svg(draw, width, height))
    except Exception as error:
        return Chart(title, description, svg="", fault=f"{type(error).__name__}: {error!s:.200}")


def _svg(draw: Callable[[Axes], None], width: float, height: float) -> str:
    import matplotlib.style  # here, because many reports have no chart and it takes a second to load
    from matplotlib.figure import Figure

    # Starting from the defaults sets aside the user's matplotlibrc.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.subplots())
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()


def label(text: str, width: int = 60) -> str:
    """One short line without control characters, which XML forbids."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def bars(title: str, counts: Mapping[str, float], *, largest_first: bool = True) -> Chart | None:
    """Labelled horizontal bars. Past MAX_BARS, only the largest are drawn, and the title says so."""
    shown = [(name, count) for name, count in counts.items() if count]
    if not shown:
        return None
    if largest_first or len(shown) > MAX_BARS:
        shown.sort(key=lambda pair: -pair[1])
    if len(shown) > MAX_BARS:
        title = f"{title} (the largest {MAX_BARS} of {len(shown):,})"
        shown = shown[:MAX_BARS]

    def draw(axes: Axes) -> None:
        drawn = axes.barh(range(len(shown)), [count for _, count in shown], color=BLUE, height=0.7)
        axes.bar_label(drawn, [f"{count:,.0f}" for _, count in shown], padding=4)
        axes.set_yticks(range(len(shown)), [label(name) for name, _ in shown])
        axes.tick_params(length=0)
        axes.invert_yaxis()
        axes.margins(x=0.1, y=0.02)
        axes.xaxis.set_visible(False)
        axes.spines["bottom"].set_visible(False)

    description = "; ".join(f"{label(name)}: {count:,.0f}" for name, count in shown)
    return chart(title, description, draw, height=0.2 + 0.28 * len(shown))
