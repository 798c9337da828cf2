"""The snapshot report's map of the projects, their counts by district, and the list of every project."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ops.model.naming import SEALED
from ops.reports.blocks import Block, Chart, Grid, Selection, Text
from ops.reports.charts import BLUE, bars, chart
from ops.reports.snapshot.figures import counted, unsealed
from ops.reports.snapshot.frames import Snapshot
from ops.reports.snapshot.listed import FIRST_ROWS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Ring = NDArray[np.float64]

# British Columbia, with a margin.
WEST = -139.5
EAST = -113.5
SOUTH = 47.5
NORTH = 60.5
PIXEL_DEGREES = 0.03
SMALLEST_DOT = 6  # an area, in square points
LARGEST_DOT = 200
OUTSIDE = "(in no district)"
NO_CENTROID = "(no centroid)"
ABROAD = "(outside the province)"
_DOT: dict[str, Any] = {"color": BLUE, "alpha": 0.6, "edgecolors": "white", "linewidths": 0.5}


def places(snapshot: Snapshot) -> Iterator[Block | None]:
    placed = _placed(snapshot)
    districts = _districts(snapshot)
    if not placed.empty:
        documents = placed["id"].map(snapshot.documents["project_id"].value_counts()).fillna(0).astype(int)
        yield _map(placed.assign(documents=documents), [ring for _, rings in districts for ring in rings])
    by_place = counted(_places(snapshot))
    for place, why in {NO_CENTROID: "without a centroid", ABROAD: "outside the province"}.items():
        if count := by_place.pop(place, 0):
            yield Text(f"Projects not drawn: {count:,} {why}.", _projects_in(place))
    if len(districts) < len(snapshot.districts):
        yield Text(f"Districts without a usable outline: {len(snapshot.districts) - len(districts):,}.")
    if districts:
        yield bars("Projects by regional district", by_place, opens=_projects_in)
        if outside := by_place.get(OUTSIDE):
            yield Text(f"Projects in no district: {outside:,}. The Northern Rockies, a municipality, belongs to none.")


def every_project(snapshot: Snapshot) -> Iterator[Block]:
    projects = snapshot.projects.assign(district=_places(snapshot))
    projects["name"] = projects["name"].mask(projects["visibility"] == "sealed", SEALED)
    columns = ["id", "name", "visibility", "type", "state", "district"]
    if rows := projects[columns].astype("string").fillna("").to_numpy().tolist():
        yield Grid("Every project", [name.capitalize() for name in columns], rows, name="projects", first=FIRST_ROWS)


def _projects_in(place: str) -> Selection:
    return Selection("projects", {"District": [place]})


def _placed(snapshot: Snapshot) -> pd.DataFrame:
    projects = snapshot.projects
    return projects[projects["longitude"].between(WEST, EAST) & projects["latitude"].between(SOUTH, NORTH)]


def _districts(snapshot: Snapshot) -> list[tuple[str, list[Ring]]]:
    outlined = snapshot.districts.dropna(subset="outline").fillna({"name": "(no name)"})
    return [(name, _rings(outline)) for name, outline in zip(outlined["name"], outlined["outline"], strict=True)]


def _places(snapshot: Snapshot) -> pd.Series[str]:
    """Return, for each project that isn't sealed, its district or why it has none."""
    projects = unsealed(snapshot.projects)
    found = _district_of(_placed(snapshot), _districts(snapshot)).reindex(projects.index, fill_value=ABROAD)
    return found.mask(projects["longitude"].isna(), NO_CENTROID)


def _rings(outline: str) -> list[Ring]:
    return [np.array(ring) for polygon in json.loads(outline)["coordinates"] for ring in polygon]


def _district_of(projects: pd.DataFrame, districts: list[tuple[str, list[Ring]]]) -> pd.Series[str]:
    from matplotlib.path import Path

    points = projects[["longitude", "latitude"]].to_numpy()
    found = pd.Series(OUTSIDE, index=projects.index)
    for name, rings in districts:
        inside = np.zeros(len(points), dtype=bool)
        for ring in rings:
            inside ^= Path(ring).contains_points(points)  # a second ring around a point is a hole
        found[inside] = name
    return found


def _thinned(ring: Ring) -> Ring:
    """Keep one point for each pixel that the outline passes through, to keep the report small."""
    pixels = np.round(ring / PIXEL_DEGREES)
    thinned: Ring = ring[np.r_[True, np.diff(pixels, axis=0).any(axis=1)]]
    return thinned


def _map(projects: pd.DataFrame, rings: list[Ring]) -> Chart:
    projects = projects.sort_values("documents", ascending=False)  # so that small dots lie on top
    most = max(int(projects["documents"].max()), 1)

    def area(documents: Any) -> Any:
        return SMALLEST_DOT + (LARGEST_DOT - SMALLEST_DOT) * documents / most

    def draw(axes: Axes) -> None:
        for ring in map(_thinned, rings):
            if len(ring) >= 3:
                axes.fill(*ring.T, facecolor="#eef1f4", edgecolor="#7d858f", linewidth=0.5)
        axes.scatter(projects["longitude"], projects["latitude"], area(projects["documents"]), zorder=2, **_DOT)
        for count in sorted({0, most // 4, most}):
            axes.scatter([], [], area(count), label=f"{count:,}", **_DOT)
        axes.legend(title="Documents", loc="lower left", frameon=False, labelspacing=0.8, borderpad=0)
        axes.set(xlim=(WEST, EAST), ylim=(SOUTH, NORTH), aspect=1 / math.cos(math.radians((SOUTH + NORTH) / 2)))
        axes.set_axis_off()

    description = (
        f"A map of British Columbia with a dot for each of {len(projects):,} projects, sized by its documents."
    )
    return chart("Projects over the regional districts", description, draw, height=4.0)
