"""Which columns of a cloud hold what: by their headings, or else by their values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fracture_mapper.core.arrays import Floats

_AXES = (
    ("x", "easting", "east", "e", "longitude", "long", "lon"),
    ("y", "northing", "north", "n", "latitude", "lat"),
    ("z", "elevation", "elev", "height", "h", "altitude", "alt", "rl", "level"),
)
_COLOURS = (("red", "r", "rf"), ("green", "g", "gf"), ("blue", "b", "bf"))
_INTENSITY = ("intensity", "i", "reflectance", "reflectivity", "amplitude")
_PADDING = re.compile(r"^(scalar|diffuse|point|pos(ition)?|coord(inate)?)(?=.)|coord(inate)?$")
_UNIT = re.compile(r"[(\[]\s*(\w*).*|[ _](mm|cm|m|ft)$")
_FEWEST_SHADES = 9  # classes and return numbers take fewer values than this


@dataclass(frozen=True)
class Columns:
    xyz: tuple[int, ...]
    rgb: tuple[int, ...] | None = None
    intensity: int | None = None

    @property
    def used(self) -> list[int]:
        return [*self.xyz, *(self.rgb or ()), *([] if self.intensity is None else [self.intensity])]


def name_and_unit(heading: str) -> tuple[str, str]:
    """`//Point_X (mm)` is x, in mm."""
    heading = heading.strip().lower()
    unit = _UNIT.search(heading)
    name = re.sub(r"[\W_]", "", _UNIT.sub("", heading))
    return _PADDING.sub("", name), (unit[1] or unit[2] or "") if unit else ""


def by_heading(headings: Sequence[str]) -> Columns | None:
    names = [name_and_unit(heading)[0] for heading in headings]

    def find(*roles: tuple[str, ...]) -> tuple[int, ...] | None:
        found = [[names.index(name) for name in role if name in names] for role in roles]
        return tuple(places[0] for places in found) if all(found) else None

    xyz, intensity = find(*_AXES), find(_INTENSITY)
    return Columns(xyz, find(*_COLOURS), intensity[0] if intensity else None) if xyz else None


def by_value(rows: Floats, is_pts: bool) -> Columns:
    """After x, y and z come colours, normals and other numbers, in an order of each program's."""
    rest = [n for n in range(3, rows.shape[1]) if np.isfinite(rows[:, n]).mean() > 0.5]
    rows = rows[np.isfinite(rows[:, rest]).all(axis=1)]

    def triples() -> list[list[int]]:
        return [[n, n + 1, n + 2] for n in rest if {n + 1, n + 2} <= set(rest)]

    if normals := [three for three in triples() if _are_normals(rows[:, three])]:
        nearest = min(normals, key=lambda three: np.std(np.linalg.norm(rows[:, three], axis=1)))
        rest = [n for n in rest if n not in nearest]
    colours = [three for three in triples() if _are_colours(rows[:, three])]
    if is_pts and [4, 5, 6] in colours:  # as Cyclone lays it down
        colours = [[4, 5, 6]]
    # Rock is nearly grey, so an intensity or an alpha beside its colours differs more from them.
    rgb = min(colours, key=lambda three: np.ptp(rows[:, three], axis=1).mean(), default=[])
    others = [n for n in rest if n not in rgb and _varies(rows[:, n])]
    return Columns((0, 1, 2), tuple(rgb) or None, others[0] if len(others) == 1 else None)


def _are_normals(three: Floats) -> bool:
    lengths = np.linalg.norm(three, axis=1)
    return bool(lengths.any() and np.mean(np.abs(lengths[lengths > 0] - 1) < 0.02) > 0.95)


def _are_colours(three: Floats) -> bool:
    whole = not (three % 1).any()
    if three.min() < 0 or three.max() > (65535 if whole else 1) or not three.std(axis=0).all():
        return False
    return bool(np.corrcoef(three.T).min() > 0.7 or (whole and all(map(_varies, three.T))))


def _varies(column: Floats) -> bool:
    return len(np.unique(column)) >= _FEWEST_SHADES
