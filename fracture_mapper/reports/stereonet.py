"""A stereonet is a result's poles on the lower hemisphere, in Schmidt's equal-area projection.

Contours are the share of poles per 1% of the hemisphere, from a Fisher kernel. After `kinematics`
it also shows the slope and the zones in which poles and intersections can fail. Those are drawn
by applying the screening's own rules at every point, so the figure and the tables cannot differ.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch
from matplotlib.patheffects import withStroke

from fracture_mapper.analysis.kinematics.joints import poles_of, readings_of
from fracture_mapper.analysis.kinematics.rules import Rules
from fracture_mapper.core.arrays import Floats
from fracture_mapper.geometry.poles import downward, face_axes, normal, orientation_text
from fracture_mapper.reports.colours import set_colours
from fracture_mapper.results.fields.kinematics import DIRECT, PLANAR, TOPPLING, WEDGE
from fracture_mapper.results.kinematic_styles import MODE_COLOURS
from fracture_mapper.results.palette import RANDOM
from fracture_mapper.results.result import Result
from fracture_mapper.results.typed import has_plane

_MOST_POLES, _FEWEST_CONTOURED = 2000, 10
_ZONE_LABELS = {
    PLANAR: "Poles that can slide",
    TOPPLING: "Poles that can topple by flexure",
    WEDGE: "Intersections that can slide",
}


def stereonet(result: Result) -> Figure | None:
    """The figure, or None if the result has no planes."""
    traces, screened = result.fractures, "kinematic_summary" in result
    fitted = np.flatnonzero(np.isfinite(traces["dip_deg"] + traces["dip_direction_deg"]))
    sets = result["kinematic_sets" if screened else "sets"].rows()
    unsolved = [
        row
        for row in sets
        if row["dip_deg"] is None and screened and row.get("trend_deg") is not None
    ]
    sets = [row for row in sets if has_plane(row)]
    readings, colours = readings_of(result), set_colours(result)
    readings = readings.take(~np.ma.getmaskarray(readings["set_id"]))
    if not (len(fitted) or sets or unsolved or len(readings) or result.facets):
        return None
    fitted = fitted[:: len(fitted) // _MOST_POLES + 1]
    poles = normal(traces["dip_deg"][fitted], traces["dip_direction_deg"][fitted])
    figure = Figure(figsize=(6.8, 4.4), layout="constrained")
    axes = figure.add_subplot()
    _draw_net(axes)
    legend: list[Artist] = []
    readings = readings.take(np.arange(0, len(readings), len(readings) // _MOST_POLES + 1))
    faces = result.facets.take(np.argsort(-result.facets["area_m2"])[:_MOST_POLES])
    if len(poles) or len(readings) + len(faces) >= _FEWEST_CONTOURED:
        _draw_contours(figure, axes, np.vstack([poles, poles_of(faces), poles_of(readings)]))
    if len(faces):
        rims = [colours[n] for n in faces["set_id"].tolist()]
        sizes = np.maximum(30 * np.sqrt(faces["area_m2"] / faces["area_m2"].max()), 3)
        east, north = equal_area(poles_of(faces)).T
        axes.scatter(east, north, s=sizes, fc="none", ec=rims, marker="D", lw=0.6, zorder=4)
        look: dict[str, Any] = {"ms": 4, "mfc": "none", "mew": 0.6, "color": RANDOM}
        legend += axes.plot([], [], "D", label="Pole of a face, by size", **look)
    if len(poles):
        dots = [colours[n] for n in np.ma.filled(traces["set_id"], 0)[fitted]]
        east, north = equal_area(poles).T
        axes.scatter(east, north, s=9, c=dots, linewidths=0, zorder=4)
        legend += axes.plot([], [], "o", ms=3, color=RANDOM, label="Pole of a trace")
    if len(readings):
        crosses = [colours[n] for n in readings["set_id"].tolist()]
        east, north = equal_area(poles_of(readings)).T
        axes.scatter(east, north, s=18, c=crosses, marker="x", linewidths=0.9, zorder=4)
        legend += axes.plot([], [], "x", ms=4, color=RANDOM, label="Pole of a compass reading")
    for row in sets:
        legend += _draw_set(axes, row, colours[row["set_id"] or 0])
    for row in unsolved:
        legend += _draw_possible_poles(axes, row, colours[row["set_id"] or 0])
    if any(row.get("scatter_deg") for row in sets):
        legend += axes.plot([], [], ":", color="black", lw=1, label="95% of a set's poles")
    if screened:
        legend += _draw_screening(axes, result)
    shown = figure.legend(handles=legend, loc="outside right center", frameon=False, fontsize=8)
    for text in shown.get_texts():
        text.set_parse_math(False)
    return figure


def equal_area(axes: Floats) -> Floats:
    """Where axes plot, east and north, in a circle of radius 1."""
    lower = downward(axes)
    return np.asarray(lower[..., :2] / np.sqrt(1 - lower[..., 2:]))


def density(poles: Floats, directions: Floats) -> Floats:
    """The percentage of poles per 1% of the hemisphere: 1 everywhere, if they are uniform."""
    concentration = min(30 + 2 * len(poles), 150)
    total = np.zeros(directions.shape[:-1])
    for group in np.array_split(poles, len(poles) // 100 + 1):
        total += np.exp(concentration * (np.abs(directions @ group.T) - 1)).sum(axis=-1)
    return total * concentration / len(poles)


def _mesh(side: int) -> tuple[Floats, Floats, Floats]:
    """A square mesh over the net, and the direction that plots at each of its points."""
    x, y = np.meshgrid(*[np.linspace(-1.02, 1.02, side)] * 2)
    radius = np.maximum(np.hypot(x, y), 1e-12)
    squared = np.minimum(radius, 1 - 1e-6) ** 2  # points outside take the rim's values
    scale = np.sqrt(squared * (2 - squared)) / radius
    return x, y, np.stack([x * scale, y * scale, squared - 1], axis=-1)


def _rim(axes: Axes) -> Circle:
    return Circle((0, 0), 1, transform=axes.transData, fill=False, linewidth=0.9, zorder=3)


def _draw_net(axes: Axes) -> None:
    axes.set(xlim=(-1.13, 1.13), ylim=(-1.13, 1.13), aspect="equal")
    axes.set_axis_off()
    axes.add_patch(_rim(axes))
    for trend in range(0, 360, 10):
        along = np.array([math.sin(math.radians(trend)), math.cos(math.radians(trend))])
        axes.plot(*np.outer(along, [1, 1.02 if trend % 30 else 1.035]), color="black", lw=0.5)
        if not trend % 90:
            east, north = 1.09 * along
            axes.text(east, north, "NESW"[trend // 90], ha="center", va="center", fontsize=9)
    axes.plot(0, 0, "+", color="black", mew=0.6)


def _draw_contours(figure: Figure, axes: Axes, poles: Floats) -> None:
    x, y, directions = _mesh(141)
    values = density(poles, directions)
    levels = [level for level in (1, 2, 4, 8, 16, 32, 64, 128) if level < 2 * values.max()]
    greys = [str(shade) for shade in np.linspace(0.93, 0.6, len(levels))]
    contours = axes.contourf(x, y, values, levels or [1, 2], colors=greys, zorder=1)
    contours.set_clip_path(_rim(axes))
    bar = figure.colorbar(contours, location="bottom", shrink=0.5, aspect=30, pad=0, format="%g")
    bar.set_label("Poles per 1% of the hemisphere (%)", fontsize=8)
    bar.ax.tick_params(labelsize=7)


def _draw_set(axes: Axes, row: dict[str, Any], colour: str) -> list[Artist]:
    plane = row["dip_deg"], row["dip_direction_deg"]
    axes.plot(*_great_circle(*plane).T, color=colour, lw=1.1, zorder=3)
    if cone := row.get("scatter_deg"):
        ring = equal_area(normal(cone, np.arange(361)) @ face_axes(*plane))
        ring[1:][np.linalg.norm(np.diff(ring, axis=0), axis=1) > 1] = np.nan  # across the net
        axes.plot(*ring.T, ":", color=colour, lw=1, zorder=4)
    place = equal_area(normal(*plane))
    axes.annotate(
        row["name"],
        (place[0], place[1]),
        (6, 6),
        textcoords="offset points",
        fontsize=8,
        parse_math=False,
        path_effects=[withStroke(linewidth=2, foreground="white")],
        zorder=7,
    )
    label = f"{row['name']} {orientation_text(*plane)}"
    style: dict[str, Any] = {"marker": "s", "ms": 6, "mew": 0.7, "mec": "black", "lw": 1.1}
    return [*axes.plot(*place, color=colour, label=label, zorder=5, **style)]


def _draw_possible_poles(axes: Axes, row: dict[str, Any], colour: str) -> list[Artist]:
    """The pole of a set with no plane lies somewhere square to its traces."""
    circle = _great_circle(90 - row["plunge_deg"], row["trend_deg"] + 180)
    label = f"{row['name']}: its possible poles"
    return [*axes.plot(*circle.T, color=colour, lw=1.6, dashes=(3, 1.5), label=label, zorder=4)]


def _draw_screening(axes: Axes, result: Result) -> list[Artist]:
    (settings,) = result["kinematic_summary"].rows()
    rules = Rules(settings["friction_deg"], settings["lateral_limit_deg"])
    face = settings["slope_dip_deg"], settings["slope_dip_direction_deg"]
    name = "Mean slope" if settings["slope_source"] == "local" else "Slope"
    label = f"{name} {orientation_text(*face)}"
    legend: list[Artist] = [*axes.plot(*_great_circle(*face).T, "k", lw=1.8, label=label, zorder=3)]
    cone = equal_area(normal(90 + rules.friction, np.arange(361)))
    label = f"Friction {rules.friction:g}°, for intersections"
    legend += axes.plot(*cone.T, "k--", lw=0.6, label=label, zorder=3)
    x, y, directions = _mesh(701)
    for mode, rule in ((PLANAR, rules.planar), (TOPPLING, rules.toppling), (WEDGE, rules.wedge)):
        inside, colour = 1.0 * rule(directions, normal(*face)), to_rgba(MODE_COLOURS[mode], 0.35)
        zone = axes.contourf(x, y, inside, [0.5, 1.5], colors=[colour], zorder=2)
        zone.set_clip_path(_rim(axes))
        legend.append(Patch(facecolor=colour, label=_ZONE_LABELS[mode]))
    if "kinematic_cuts" in result:  # format 1 was not screened for it
        inside, colour = (
            1.0 * rules.direct(directions, normal(*face)),
            to_rgba(MODE_COLOURS[DIRECT]),
        )
        edge = axes.contour(x, y, inside, [0.5], colors=[colour], linewidths=1.2, zorder=2)
        edge.set_clip_path(_rim(axes))
        legend.append(Patch(fc="none", ec=colour, label="Direct toppling: lines, base poles"))
    wedges = result["kinematic_wedges"]
    wedges = wedges.take(np.isfinite(wedges["plunge_deg"]))
    if len(wedges):
        places = equal_area(normal(90 + wedges["plunge_deg"], wedges["trend_deg"]))
        style: dict[str, Any] = {"ms": 6, "mfc": "white", "mec": "black", "zorder": 6}
        legend += axes.plot(*places.T, "^", label="Intersection of two sets", **style)
    return legend


def _great_circle(dip: float, direction: float) -> Floats:
    right, up, _ = face_axes(max(dip, 1e-3), direction)
    turn = np.linspace(1e-4, math.pi - 1e-4, 91)[:, None]
    return equal_area(np.cos(turn) * right - np.sin(turn) * up)
