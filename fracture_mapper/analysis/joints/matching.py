"""Groups of planes, from faces or a compass, are matched with a map's sets or become new ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from fracture_mapper.analysis.joints.mixture import Lines
from fracture_mapper.analysis.joints.reading_groups import Group
from fracture_mapper.analysis.joints.sets import DIRECTIONS, GRAZING_DEG, SAME_SET_DEG, SetPlane
from fracture_mapper.analysis.sets.rules import Sets
from fracture_mapper.analysis.site import Site
from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import (
    angle_between,
    dip_and_direction,
    normal,
    orientation_text,
)
from fracture_mapper.results.typed import PLANE, has_plane

_USUAL_MISS_DEG = 10.0


@dataclass(frozen=True, eq=False)
class Match:
    sets: Sets  # with the new ones
    known: dict[int, Floats]  # the poles of the sets that had a sure plane before
    owners: dict[Group, int]  # each group's set
    hidden: dict[Group, int]  # those of them that are new


def match_groups(
    progress: Progress,
    site: Site,
    sets: Sets,
    planes: dict[int, SetPlane],
    groups: list[Group],
    traces: Lines,
    noun: str,
    given: Collection[int] = (),
) -> Match:
    """New sets are numbered in the order of `groups`. Warnings call their planes `noun`.

    The user has `given` some sets their planes already, so the traces of those decide nothing.
    """
    axes = np.eye(3) if site.frame.axes is None else site.frame.axes
    known = {n: plane.pole for n, plane in planes.items() if plane.source != DIRECTIONS}
    for n, row in site.typed.sets.items():
        if has_plane(row) and n in sets.numbers:
            known[n] = axes @ normal(*(row[name] for name in PLANE))
    owners = by_planes(groups, known)
    if site.frame.axes is not None:
        solved = {n: plane.pole for n, plane in planes.items() if n not in known}
        settled = {*known, *given}
        owners |= _by_traces(progress, sets, groups, owners, settled, solved, traces, axes, noun)
    hidden = _numbered(site, sets, [g for g in groups if g.is_set and g not in owners], axes)
    owners |= hidden
    confirmed = {n for group, n in owners.items() if group.is_set}
    sets = replace(
        sets,
        names=sets.names | {n: row["name"] for n, row in site.typed.sets.items() if "name" in row},
        chances={n: chance for n, chance in sets.chances.items() if n not in confirmed},
        hidden=(*sets.hidden, *hidden.values()),
    )
    return Match(sets, known, owners, hidden)


def by_planes(groups: list[Group], known: dict[int, Floats]) -> dict[Group, int]:
    pairs = [(float(angle_between(g.pole, known[n])), g, n) for g in groups for n in known]
    return _paired([pair for pair in pairs if pair[0] <= SAME_SET_DEG])


def _by_traces(
    progress: Progress,
    sets: Sets,
    groups: list[Group],
    owners: dict[Group, int],
    settled: set[int],
    solved: dict[int, Floats],
    traces: Lines,
    axes: Floats,
    noun: str,
) -> dict[Group, int]:
    """A set with no plane takes the one that holds its traces, and would leave most of them."""
    pairs = []
    for n in (n for n in sets.numbers if n not in settled):
        own = traces.take((sets.ids == n) & np.isfinite(traces.lines[:, 0]))
        for group in (group for group in groups if group not in owners and len(own)):
            miss, sine = (float(np.median(f(group.pole[None]))) for f in (own.misses, own.sines))
            agrees = n not in solved or angle_between(solved[n], group.pole) <= SAME_SET_DEG
            if agrees and miss <= SAME_SET_DEG and sine >= math.sin(math.radians(GRAZING_DEG)):
                odds = len(group.members) * sine * math.exp(-0.5 * (miss / _USUAL_MISS_DEG) ** 2)
                pairs.append((-odds, group, n))
    found = _paired(pairs)
    for group, n in found.items():
        if rivals := [g for _, g, m in pairs if m == n and g not in found]:
            taken, *others = (_text(g, axes) for g in (group, *rivals))
            progress.warn(
                f"The traces of {sets.name(n)} fit {noun} at {taken} and also at "
                f"{', '.join(others)}; it was given the first, but may be a mixture, so check "
                "on site."
            )
    return found


def _paired(pairs: list[tuple[float, Group, int]]) -> dict[Group, int]:
    """One group to a set, the best fits first."""
    owners: dict[Group, int] = {}
    for _, group, n in sorted(pairs, key=lambda pair: (not pair[1].is_set, pair[0])):
        if group not in owners and n not in owners.values():
            owners[group] = n
    return owners


def _numbered(site: Site, sets: Sets, groups: list[Group], axes: Floats) -> dict[Group, int]:
    """A hidden set that the user has described keeps its number."""
    present = {*sets.numbers, *sets.hidden}
    held = {n: axes @ pole for n, pole in site.hidden.items() if n in site.typed.sets}
    numbers = by_planes(groups, {n: pole for n, pole in held.items() if n not in present})
    taken = {*present, *site.typed.sets, *site.sets_of_moved_readings}
    free = (n for n in itertools.count(1) if n not in taken)
    return {group: numbers.get(group) or next(free) for group in groups}


def _text(group: Group, axes: Floats) -> str:
    return orientation_text(*map(float, dip_and_direction(group.pole @ axes)))
