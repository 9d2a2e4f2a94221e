"""Compass readings meet the map: they join its sets, give them planes, and add those it hides."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from fracture_mapper.analysis.joints.matching import match_groups
from fracture_mapper.analysis.joints.mixture import FEWEST_TRACES, Lines
from fracture_mapper.analysis.joints.reading_groups import (
    Group,
    group_readings,
    nearest,
)
from fracture_mapper.analysis.joints.sets import READINGS, SAME_SET_DEG, SetPlane
from fracture_mapper.analysis.sets.rules import Sets, set_names
from fracture_mapper.analysis.site import Site
from fracture_mapper.core.arrays import Column, Floats, Indices
from fracture_mapper.core.layers import Layer
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import (
    angle_between,
    normal,
)
from fracture_mapper.results.fields import LAYERS
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.typed import PLANE

_PLAINLY_CROSSING_DEG = 45.0
_UNMOVED = -1
_USUAL_TAIL = 0.25  # of a set lie over 20° from its mean, if it is loose (Fisher's k of 23)
_FAR_M = 50.0  # beyond the site's own width; a hand-held GPS errs by less
_NUMBERED = re.compile(r"(j|js|set|joint set)? ?\d+", re.IGNORECASE)  # which would clash with ours


@dataclass(frozen=True, eq=False)
class Joined:
    sets: Sets  # with those that only the readings show
    planes: dict[int, SetPlane]
    set_ids: Column = field(default_factory=lambda: np.ma.zeros(0, int))  # of the readings


def join_readings(
    progress: Progress, site: Site, sets: Sets, planes: dict[int, SetPlane], traces: Lines
) -> Joined:
    """`planes` and `traces` are in ground axes; on a face of unknown bearing, in east-north-up."""
    if site.readings is None:
        return Joined(sets, planes)
    is_placed, axes = site.frame.axes is not None, site.frame.axes
    axes = np.eye(3) if axes is None else axes
    poles = normal(*(site.readings[name] for name in PLANE)) @ axes.T
    whole = np.isfinite(poles[:, 0])
    poles = poles[whole]
    groups = group_readings(poles, set_names(site.readings["own_set"][whole]))
    moves = np.ma.filled(site.readings["moved_to"], _UNMOVED)[whole]
    merged, moves = _moved(groups, moves)
    groups = sorted((g for g in groups if g not in merged), key=lambda g: -len(g.members))
    match = match_groups(progress, site, sets, planes, groups, traces, "readings", merged.values())
    known, hidden = match.known, match.hidden
    owners = match.owners | {group: n for group, n in reversed(merged.items()) if n}
    ids, planes = np.zeros(len(poles), int), dict(planes)
    for group, n in owners.items():
        ids[group.members] = n
    for n, members in zip(known, nearest(poles, ids == 0, list(known.values())), strict=True):
        ids[members] = n
    ids = np.where(moves == _UNMOVED, ids, moves)
    present = [n for n in dict.fromkeys([*owners.values(), *ids.tolist()]) if n and n in ids]
    planes |= {n: _plane_of(poles[ids == n]) for n in present if n not in known}
    unseen = tuple(n for n in present if n not in (*sets.numbers, *sets.hidden))
    names = {n: g.name for g, n in owners.items() if g.name and not _NUMBERED.fullmatch(g.name)}
    confirmed = {n for group, n in merged.items() if group.is_set}
    unmatched = [n for n in sets.numbers if n not in known and n not in planes]
    sets = replace(
        match.sets,
        names=names | match.sets.names,
        chances={n: chance for n, chance in match.sets.chances.items() if n not in confirmed},
        hidden=(*sets.hidden, *unseen),
        repeats=0 if is_placed else min(len(unseen), len(unmatched)),
    )
    _warn_of_sets(progress, sets, hidden, unmatched, traces if is_placed else None)
    _warn_of_moves(progress, sets, poles, moves, {n: p.pole for n, p in planes.items()} | known)
    _warn_of_rows(progress, site, site.readings, int((~whole).sum()))
    set_ids = np.ma.array(np.zeros(len(whole), int), mask=True)
    set_ids[whole] = ids
    return Joined(sets, planes, set_ids)


def readings_layer(readings: Layer, set_ids: Column) -> Layer:
    ours = Layer.nulls(len(readings), types_of(LAYERS["readings"])).columns
    numbers = {"reading_id": np.arange(1, len(readings) + 1), "set_id": set_ids}
    return replace(readings, columns=ours | readings.columns | numbers)


def _moved(groups: list[Group], moves: Indices) -> tuple[dict[Group, int], Indices]:
    """The groups that the user has mostly put in one set, and the moves with the rest of those."""
    merged, moves = {}, moves.copy()
    for group in groups:
        own = moves[group.members]
        if np.mean(own != _UNMOVED) > 0.5:
            merged[group] = int(np.bincount(own[own != _UNMOVED]).argmax())
            moves[group.members[own == _UNMOVED]] = merged[group]
    return merged, moves


def _plane_of(poles: Floats) -> SetPlane:
    plane = SetPlane.of_poles(poles, READINGS)
    return plane if len(poles) >= FEWEST_TRACES else replace(plane, k=math.nan, alpha95=math.nan)


def _warn_of_sets(
    progress: Progress,
    sets: Sets,
    hidden: dict[Group, int],
    unmatched: list[int],
    traces: Lines | None,
) -> None:
    if not (hidden and unmatched):
        return
    if traces is None:
        progress.warn(
            "The way that the face looks is not known, so the readings' sets could not be matched "
            "with the mapped ones, and the number of sets is a minimum; give --face."
        )
        return
    draped, least = (
        traces.take(np.isfinite(traces.faces[:, 0])),
        math.radians(_PLAINLY_CROSSING_DEG),
    )
    crossing = [n for g, n in hidden.items() if draped.sines(g.pole[None]).mean() > math.sin(least)]
    if crossing:
        progress.warn(
            f"The readings of {', '.join(map(sets.name, crossing))} cut across the face but fit "
            f"no mapped set, and none fit {', '.join(map(sets.name, unmatched))}; check that "
            "strike and dip direction are not mixed up, and the declination."
        )


def _warn_of_moves(
    progress: Progress, sets: Sets, poles: Floats, moves: Indices, means: dict[int, Floats]
) -> None:
    """Two sets taken for one flatter the rock."""
    for n, mean in means.items():
        far = angle_between(poles[moves == n], mean) > SAME_SET_DEG
        if far.sum() > _USUAL_TAIL * len(far):
            progress.warn(
                f"{far.sum()} of the readings that you moved to {sets.name(n)} lie over "
                f"{SAME_SET_DEG:g}° from its plane, which stands for them in Jn and SMR; if they "
                "are another set, clear their moved_to."
            )


def _warn_of_rows(progress: Progress, site: Site, readings: Layer, halves: int) -> None:
    if halves:
        progress.warn(f"{halves} of the readings lack a dip or a direction, and were not used.")
    if site.area.outline.is_empty:
        return
    ground = site.frame.to_ground(shapely.envelope(site.area.outline))
    distances = shapely.distance(site.frame.to_ground(readings.geometry), ground)
    if far := int((distances > ground.length / 4 + _FAR_M).sum()):
        progress.warn(
            f"{far} of the readings lie far from the mapped ground, and were used all the same; "
            "check their coordinates, and leave out those of another site."
        )
