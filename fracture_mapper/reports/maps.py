"""The report's maps: as QGIS draws them, but with a photo upright and one scale both ways."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import (
    BoundaryNorm,
    LinearSegmentedColormap,
    ListedColormap,
    Normalize,
    to_rgb,
)
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from fracture_mapper.analysis.facets.faces import Faces
from fracture_mapper.analysis.sampling.cells import Cells
from fracture_mapper.analysis.sampling.exposure import Exposure, round_size
from fracture_mapper.core.arrays import Floats, Indices, Shapes
from fracture_mapper.core.layers import Row
from fracture_mapper.geometry.crs import on_earth
from fracture_mapper.geometry.frame import FACE, PLAN, Frame
from fracture_mapper.geometry.poles import dip_and_direction, face_axes, principal_axes
from fracture_mapper.geometry.shapes import polygon_parts
from fracture_mapper.reports.backdrop import Backdrop
from fracture_mapper.reports.colours import set_colours
from fracture_mapper.reports.drawing import INK, PAGE_WIDTH_IN, is_drawable, shortened
from fracture_mapper.results import palette
from fracture_mapper.results.fields.kinematics import DIRECT, MODES, PLANAR, TOPPLING, WEDGE
from fracture_mapper.results.kinematic_styles import MODE_COLOURS, UNSCREENED
from fracture_mapper.results.result import Result
from fracture_mapper.results.styles import set_label, set_name, set_plane_label

_ROCK = "#F0EEE9"
_MARGIN = 0.015
_FOOT_IN = 0.42  # under the map, for the scale bar and north arrow
_LEGEND_ROW_IN = 0.17
_LEGEND_COLUMNS = 4
_MOST_IN_THE_LEGEND = 16
_LINES_IN_A_PATH = 5000
_DOTS_ACROSS = 4000
_MOST_VECTOR_LINES = 20_000
_MOST_LINES_OVER_CELLS = 3000
_MOST_NAMED_DOMAINS = 30
_STEEPEST_IN_PLAN_DEG = 20.0


@dataclass(frozen=True, eq=False)
class MapView:
    """Map coordinates, shifted to the site and stretched to ground units."""

    frame: Frame
    low: Floats
    high: Floats

    @classmethod
    def of(cls, exposure: Exposure) -> MapView | None:
        """Around the area, or None if there is nothing to show."""
        return cls.around(exposure.frame, np.append(exposure.lines, exposure.outline))

    @classmethod
    def around(cls, frame: Frame, shapes: Shapes) -> MapView | None:
        points = _upright(frame, frame.points_to_map(shapely.get_coordinates(shapes)))
        if not len(points):
            return None
        low, high = points.min(axis=0), points.max(axis=0)
        longest = (high - low).max()
        margin = np.maximum(_MARGIN * longest, (longest / 12 - (high - low)) / 2)
        return cls(frame, low - margin, high + margin)

    @property
    def extent(self) -> shapely.Geometry:
        """In map coordinates."""
        corners = np.array([self.low, self.high]) @ self.frame.upright
        corners = corners / np.hypot(*self.frame.matrix) + self.frame.origin
        return shapely.box(*corners.ravel())

    def paths(self, ground: Shapes) -> list[Path]:
        """Lines as a few compound paths, which draw far faster than one each."""
        paths = []
        for start in range(0, len(ground), _LINES_IN_A_PATH):
            some = ground[start : start + _LINES_IN_A_PATH]
            points, line = shapely.get_coordinates(some, return_index=True)
            codes = np.where(np.diff(line, prepend=-1), Path.MOVETO, Path.LINETO)
            paths.append(Path(_upright(self.frame, self.frame.points_to_map(points)), codes))
        return paths

    def path(self, ground: shapely.Geometry) -> Path:
        """Polygons as one path, with no more detail than the page can show."""
        rings = shapely.simplify(_rings(ground), (self.high - self.low).max() / _DOTS_ACROSS)
        return Path.make_compound_path(*self.paths(rings))


def trace_map(
    view: MapView, exposure: Exposure, sets: list[Row], backdrop: Backdrop | None
) -> Figure:
    named, zones = sets[:_MOST_IN_THE_LEGEND], _zone_patches(view, exposure)
    rows = math.ceil((len(named) + len(zones)) / _LEGEND_COLUMNS)
    figure, axes = _sheet(view, 5.0, rows * _LEGEND_ROW_IN)
    if backdrop:
        corner, right, down = _upright(view.frame, backdrop.corners)
        placing = Affine2D.from_values(*(right - corner), *(down - corner), *corner)
        axes.imshow(
            backdrop.rgba, extent=(0, 1, 1, 0), transform=placing + axes.transData, alpha=0.85
        )
    elif not exposure.rock.is_empty:
        axes.add_artist(PathPatch(view.path(exposure.rock), fc=_ROCK, lw=0))
    for patch in zones:
        axes.add_artist(patch)
    _draw_lines(axes, view, _rings(exposure.outline), INK, 0.6, (0, (1, 2)))
    # Dense maps get finer lines, so that the ink covers about a tenth of the area at most.
    points_per_unit = 72 * axes.get_position().width * PAGE_WIDTH_IN / (view.high - view.low)[0]
    ink = shapely.length(exposure.lines).sum() / points_per_unit
    width = float(np.clip(0.1 * exposure.rock.area / ink if ink else 0, 0, 1.5)) or 1.0
    if backdrop and width > 0.5:
        _draw_lines(axes, view, exposure.lines, "#FFFFFFB0", 0.7 * width + 0.8)
    handles: list[Line2D] = []
    for row in reversed(sets):
        pen = palette.set_pen(row["set_id"], alone=len(sets) == 1)
        pen = pen._replace(colour=row.get("colour") or pen.colour)
        lines, dashes = (
            exposure.lines[exposure.set_ids == row["set_id"]],
            "--" if pen.dashed else "-",
        )
        _draw_lines(axes, view, lines, pen.colour, width * pen.weight, dashes)
        handles.insert(0, Line2D([], [], lw=2.4 * pen.weight, c=pen.colour, ls=dashes))
    axes.set(xlim=(view.low[0], view.high[0]), ylim=(view.low[1], view.high[1]))
    labels = [set_label({**row, "name": _legend_name(row)}) for row in named]
    if labels := labels + [str(patch.get_label()) for patch in zones]:
        keys = [*handles[: len(named)], *zones]
        figure.legend(keys, labels, loc="lower center", ncols=_LEGEND_COLUMNS, borderpad=0)
    return figure


def facet_map(view: MapView | None, result: Result, exposure: Exposure) -> Figure | None:
    """The exposed faces by set: on the map of the traces, or else as seen square on."""
    faces = result.facets
    if not faces:
        return None
    shapes = result.frame.to_ground(faces.geometry)
    if view is None:
        seen, shapes, order = _square_on(result)
        view, shapes, faces = MapView.around(seen, shapes), shapes[order], faces.take(order)
    if view is None:
        return None
    rows = [row for row in result["sets"].rows() if row["set_id"] and row["facet_count"]]
    colours = set_colours(result) | {0: palette.RANDOM_FILL}
    labels = {r["set_id"]: set_plane_label(r | {"name": _legend_name(r)}) for r in rows}
    labels |= {0: "In no set"} if (faces["set_id"] == 0).any() else {}
    figure, axes = _sheet(view, 4.6, math.ceil(len(labels) / _LEGEND_COLUMNS) * _LEGEND_ROW_IN)
    if not exposure.rock.is_empty:
        axes.add_artist(PathPatch(view.path(exposure.rock), fc=_ROCK, lw=0))
    for patch in _zone_patches(view, exposure):
        axes.add_artist(patch)
    rings, face = shapely.get_rings(shapely.orient_polygons(shapes), return_index=True)
    by_face = np.split(rings, np.flatnonzero(np.diff(face)) + 1)
    inks = [colours[n] for n in faces["set_id"].tolist()]
    drawn = PathCollection(
        [view.paths(own)[0] for own in by_face],
        facecolors=[0.35 + 0.65 * np.array(to_rgb(ink)) for ink in inks],
        edgecolors=inks,
        linewidths=0.5,
        joinstyle="round",
        rasterized=len(faces) > _MOST_LINES_OVER_CELLS,
    )
    axes.add_collection(drawn, autolim=False)
    if len(exposure.lines) <= _MOST_LINES_OVER_CELLS:
        _draw_lines(axes, view, exposure.lines, "#1F293399", 0.3)
    keys = [Patch(fc=colours[n], label=label) for n, label in labels.items()]
    figure.legend(handles=keys, loc="lower center", ncols=_LEGEND_COLUMNS, borderpad=0)
    return figure


def mean_plane(result: Result) -> tuple[float, float] | None:
    """Of its exposed faces' corners, unless they lie so flat that a plan shows them."""
    corners = shapely.get_coordinates(
        Faces.of(result.facets, result.frame).outlines, include_z=True
    )
    pole = principal_axes(corners - corners.mean(axis=0), np.ones(len(corners)))[1][0]
    dip, direction = map(float, dip_and_direction(pole @ np.asarray(result.frame.axes)))
    return (dip, direction) if dip > _STEEPEST_IN_PLAN_DEG or result.frame.surface != PLAN else None


def _square_on(result: Result) -> tuple[Frame, Shapes, Indices]:
    """A frame to draw the faces in, their outlines in it, and their order from back to front."""
    frame, faces = result.frame, Faces.of(result.facets, result.frame)
    if not (plane := mean_plane(result)):
        return frame, shapely.force_2d(faces.outlines), np.argsort(faces.centres[:, 2])
    axes = face_axes(*plane) @ np.transpose(np.asarray(frame.axes))
    shapes = shapely.transform(faces.outlines, lambda points: points @ axes.T, include_z=True)
    seen = Frame(None, (0.0, 0.0), FACE, metres_per_unit=1.0)
    return seen, shapely.force_2d(shapes), np.argsort(faces.centres @ axes[2])


def _legend_name(row: Row) -> str:
    """The map is a picture, so a name that no font here can draw gives way to the set's number."""
    name = shortened(set_name(row), 14)
    return name if is_drawable(name) else f"J{row['set_id']}"


def intensity_map(view: MapView, exposure: Exposure, cells: Cells) -> Figure:
    field = "p21" if view.frame.scaled else "relative_p21"
    figure, axes = _sheet(view, 4.2, 0.4)
    limits = cells.limits(field, len(palette.INTENSITY))
    *closed, last = palette.ramp(len(limits) - 1, palette.INTENSITY)
    corners = _upright(view.frame, np.stack(np.meshgrid(cells.xs, cells.ys), axis=-1))
    mesh = axes.pcolormesh(
        corners[..., 0],
        corners[..., 1],
        cells.layer[field].reshape(len(cells.ys) - 1, -1),
        cmap=ListedColormap(closed).with_extremes(over=last),
        norm=BoundaryNorm(limits[:-1], len(closed)),
        rasterized=True,
    )
    edge = PathPatch(view.path(exposure.traced), fill=False, ec=INK, lw=0.3)
    axes.add_artist(edge)
    mesh.set_clip_path(edge)
    for patch in _zone_patches(view, exposure):
        axes.add_artist(patch)
    if len(exposure.lines) <= _MOST_LINES_OVER_CELLS:
        _draw_lines(axes, view, exposure.lines, "#1F293399", 0.25)
    height = figure.get_figheight()
    key = figure.add_axes((0.3, 0.3 / height, 0.4, 0.09 / height))
    bar = figure.colorbar(mesh, key, orientation="horizontal", extend="max", extendfrac="auto")
    bar.set_ticks(limits[:-1].tolist(), labels=[f"{limit:g}" for limit in limits[:-1]])
    bar.set_label("P21 (m/m²)" if view.frame.scaled else "P21 over its mean", labelpad=1)
    key.tick_params(length=2, pad=1)
    return figure


def domain_map(view: MapView, result: Result, exposure: Exposure) -> Figure | None:
    """Each domain's outline and name, shaded by its P21; None if none holds any rock."""
    domains = result["domains"].take(result["domains"]["mapped_share"] > 0)
    if not len(domains):
        return None
    figure, axes = _sheet(view, 3.6, 0.4)
    axes.add_artist(PathPatch(view.path(exposure.rock), fc=_ROCK, lw=0))
    p21, shown = domains["p21"], view.frame.to_ground(view.extent)
    ramp = LinearSegmentedColormap.from_list("P21", palette.INTENSITY[:5]).with_extremes(bad="none")
    shades = ScalarMappable(Normalize(0, np.nanmax(p21, initial=0) or 1), ramp)
    shapes = shapely.intersection(view.frame.to_ground(domains.geometry), shown)
    for n in np.argsort(-shapely.area(shapes)):  # so that one inside another shows
        look: dict[str, Any] = {"fc": tuple(shades.to_rgba(p21[[n]])[0]), "ec": INK, "lw": 0.7}
        axes.add_artist(PathPatch(view.path(shapes[n]), **look))
        if len(domains) <= _MOST_NAMED_DOMAINS:
            middle = shapely.get_coordinates(shapes[n].point_on_surface())
            ((x, y),) = _upright(view.frame, view.frame.points_to_map(middle))
            box = {"fc": "#FFFFFFD0", "lw": 0, "pad": 1.5}
            axes.text(x, y, shortened(domains["domain"][n]), ha="center", va="center", bbox=box)
    for patch in _zone_patches(view, exposure):
        axes.add_artist(patch)
    if len(exposure.lines) <= _MOST_LINES_OVER_CELLS:
        _draw_lines(axes, view, exposure.lines, "#1F293399", 0.25)
    if view.frame.scaled:
        height = figure.get_figheight()
        key = figure.add_axes((0.3, 0.3 / height, 0.4, 0.09 / height))
        figure.colorbar(shades, key, orientation="horizontal").set_label("P21 (m/m²)", labelpad=1)
        key.tick_params(length=2, pad=1)
    return figure


def kinematic_map(view: MapView, result: Result, exposure: Exposure) -> Figure | None:
    """Where each mode of failure is possible, or None if the result has no such zone."""
    if "kinematic_zones" not in result or not len(zones := result["kinematic_zones"]):
        return None
    figure, axes = _sheet(view, 4.6, _LEGEND_ROW_IN)
    axes.add_artist(PathPatch(view.path(exposure.rock), fc=_ROCK, ec=INK, lw=0.5))
    handles = []
    for gap in result["kinematic_gaps"].geometry if "kinematic_gaps" in result else ():
        outline = view.path(view.frame.to_ground(gap))
        handles.append(PathPatch(outline, fc=(UNSCREENED, 0.6), lw=0, label="Slope not known"))
        axes.add_artist(handles[-1])
    for mode, hatch in ((WEDGE, None), (PLANAR, "///"), (TOPPLING, "\\" * 3), (DIRECT, "|")):
        zone = shapely.union_all(view.frame.to_ground(zones.geometry[zones["mode"] == mode]))
        if not zone.is_empty:
            colour = MODE_COLOURS[mode]
            look: dict[str, Any] = {"fc": "none" if hatch else f"{colour}59", "hatch": hatch}
            outline = view.path(zone)
            handles.append(PathPatch(outline, ec=colour, lw=0.7, label=MODES[mode], **look))
            axes.add_artist(handles[-1])
    if len(exposure.lines) <= _MOST_LINES_OVER_CELLS:
        _draw_lines(axes, view, exposure.lines, "#1F293399", 0.4)
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), borderpad=0)
    return figure


def _zone_patches(view: MapView, exposure: Exposure) -> list[PathPatch]:
    """Cover under a veil and broken zones hatched, as in QGIS; only those that there are."""
    cover = shapely.intersection(view.frame.to_ground(exposure.area.hidden), exposure.outline)
    veil: dict[str, Any] = {"fc": (palette.COVER, palette.COVER_OPACITY), "ec": palette.COVER_EDGE}
    hatch: dict[str, Any] = {"fc": (palette.BROKEN, 0.2), "ec": palette.BROKEN, "hatch": "xxxx"}
    zones = (("Cover", cover, veil), ("Broken zone", exposure.broken, hatch))
    return [
        PathPatch(view.path(shape), label=label, lw=0.5, **look)
        for label, shape, look in zones
        if shape.area
    ]


def _upright(frame: Frame, points: Floats) -> Floats:
    return np.asarray((points - frame.origin) * np.hypot(*frame.matrix) @ frame.upright.T)


def _rings(area: shapely.Geometry) -> Shapes:
    """Holes run the other way round, which is how matplotlib knows them."""
    return np.asarray(shapely.get_rings(shapely.orient_polygons(polygon_parts(area))))


def _sheet(view: MapView, tallest_in: float, legend_in: float) -> tuple[Figure, Axes]:
    """A page-wide figure: the map, then its scale bar and north arrow, then room for a legend."""
    size = view.high - view.low
    inches = min(PAGE_WIDTH_IN / size[0], tallest_in / size[1])  # for each ground unit
    (width, height), below = size * inches, _FOOT_IN + legend_in
    figure = Figure((PAGE_WIDTH_IN, height + below))
    left, page = (PAGE_WIDTH_IN - width) / 2, np.tile(figure.get_size_inches(), 2)
    axes = figure.add_axes(tuple(np.array([left, below, width, height]) / page))
    axes.set(xlim=(view.low[0], view.high[0]), ylim=(view.low[1], view.high[1]))
    axes.set_axis_off()
    if view.frame.sweep:
        _draw_chainage(axes, view, view.frame.sweep.chainage)
    inset = min(left, 2.0) + 0.15
    _draw_scale_bar(figure, view.frame, inset, below - 0.16, inches)
    if view.frame.surface == PLAN and on_earth(view.frame.crs):
        _draw_north(figure, view.frame, np.array([PAGE_WIDTH_IN - inset, below - 0.21]))
    return figure, axes


def _draw_chainage(axes: Axes, view: MapView, chainage: Callable[[Floats], Floats]) -> None:
    """Along the top edge of an unrolled face."""
    start, stop = np.array([view.low[0], view.high[0]]) + view.frame.origin[0]
    step = round_size((stop - start) / 6)
    for x in np.arange(math.ceil(start / step), stop / step - 0.5) * step:
        place, text = (
            (x - view.frame.origin[0], view.high[1]),
            f"{chainage(x) + 0:.10g}",
        )
        axes.plot(*place, marker=3, ms=9, c=INK, mew=0.7)
        box = {"fc": "#FFFFFFD0", "lw": 0, "pad": 0.5}
        axes.annotate(
            f"Ch {text}", place, (3, -1), textcoords="offset points", va="top", size=7.5, bbox=box
        )


def _draw_scale_bar(figure: Figure, frame: Frame, x: float, y: float, inches: float) -> None:
    length, on_page = round_size(1.2 / inches), figure.dpi_scale_trans
    for part, colour in enumerate((INK, "white") * 2):
        corner, width = (x + part * length * inches / 4, y), length * inches / 4
        figure.add_artist(
            Rectangle(corner, width, 0.05, fc=colour, ec=INK, lw=0.5, transform=on_page)
        )
    unit = "m" if frame.scaled else "units (no scale)"
    for share, text in ((0, "0"), (0.5, f"{length / 2:g}"), (1, f"{length:g} {unit}")):
        place = x + share * length * inches - 0.03 * len(text.split()[0])
        figure.text(place, y - 0.04, text, va="top", size=7.5, transform=on_page)


def _draw_north(figure: Figure, frame: Frame, centre: Floats) -> None:
    north = _upright(frame, frame.points_to_map(np.array([0.0, 1.0])))
    x, y = north / np.hypot(*north)
    shape = np.array([[0, 0.15], [0.06, -0.15], [0, -0.08], [-0.06, -0.15], [0, 0.15]])
    arrow = Path(centre + shape @ [[y, -x], [x, y]])
    figure.add_artist(PathPatch(arrow, fc=INK, lw=0, transform=figure.dpi_scale_trans))
    figure.text(centre[0] - 0.2, centre[1], "N", va="center", transform=figure.dpi_scale_trans)


def _draw_lines(
    axes: Axes, view: MapView, ground: Shapes, colour: str, width: float, dashes: Any = "-"
) -> None:
    lines = PathCollection(
        view.paths(ground),
        facecolors="none",
        edgecolors=colour,
        linewidths=width,
        linestyles=dashes,
        joinstyle="round",
        zorder=2,
        rasterized=len(ground) > _MOST_VECTOR_LINES,
    )
    axes.add_collection(lines, autolim=False)
