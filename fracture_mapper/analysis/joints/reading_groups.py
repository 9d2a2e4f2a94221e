"""The sets among compass readings, before they meet the map."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtrc

from fracture_mapper.analysis.joints.mixture import FEWEST_TRACES, Poles, find_mixture
from fracture_mapper.analysis.joints.sets import SAME_SET_DEG, agreeing
from fracture_mapper.analysis.sets.directions import LEAST_SET_SHARE
from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.geometry.poles import angle_between, fisher

# A short list is of planes chosen to stand for their sets, and a very short one is of the sets.
_SHORT_LIST, _LIST_OF_SETS = 12, 6
_MOST_LEFT_OVER = 100  # among more, the mixture has readings enough to find every set
_CHANCE = 0.2  # that readings at random would lie as close; a missed set flatters the rock
_LEAST_SPREAD = math.radians(8)  # Fisher's k of 50; allowed less, chance clumps pass for sets
_TAIL_SPREADS = 2.0  # root-mean-square angles from its mean, which hold 98% of a set
_FINEST_DEG = 5.0  # ISRM (1978) records orientation to this
_NO_SET = re.compile(r"random|none|other|r|x|\W*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Group:
    members: Indices
    pole: Floats
    is_set: bool  # or else too few to add one, though they may describe one that is mapped
    name: str | None = None


def group_readings(poles: Floats, names: list[str]) -> list[Group]:
    """The user's own sets, where their readings agree, and then the clusters among the rest."""
    free = np.ones(len(poles), bool)
    groups: list[Group] = []

    def add(members: Indices, is_set: bool = True, name: str | None = None) -> None:
        groups.append(Group(members, fisher(poles[members]).mean, is_set, name))
        free[members] = False

    labels = np.array(names, object)
    for name in (name for name in dict.fromkeys(names) if not _NO_SET.fullmatch(name)):
        own = np.flatnonzero(labels == name)
        if len(core := own[agreeing(poles[own])]):
            add(core, name=name)
    groups[:] = _without_repeats(groups, poles)
    _gather(groups, poles, free)
    rest = np.flatnonzero(free)
    evidence = Poles(poles[rest], _LEAST_SPREAD)
    found = find_mixture(evidence, patient=True).labels(evidence)
    for number in np.unique(found[found > 0]):
        if np.sum(found == number) >= LEAST_SET_SHARE * len(poles):
            add(rest[found == number])
    groups[:] = _without_repeats(groups, poles)
    _gather(groups, poles, free)
    count = int(free.sum())
    while 0 < len(rest := np.flatnonzero(free)) <= _MOST_LEFT_OVER:
        apart = angle_between(poles[rest, None], poles[rest])
        near = apart[(apart <= SAME_SET_DEG).sum(axis=1).argmax()] <= SAME_SET_DEG
        add(rest[near], _is_beyond_chance(int(near.sum()), apart[near][:, near].max(), count))
    if len(poles) > _SHORT_LIST:
        return [group for group in groups if group.is_set]
    fewest = 1 if len(poles) <= _LIST_OF_SETS else 2
    return [replace(g, is_set=g.is_set or len(g.members) >= fewest) for g in groups]


def _without_repeats(groups: list[Group], poles: Floats) -> list[Group]:
    """Each group that is only a part of a larger one joins it."""
    kept: list[Group] = []
    for group in sorted(groups, key=lambda group: -len(group.members)):
        hosts = (n for n, host in enumerate(kept) if _is_part(group, host, poles))
        if (n := next(hosts, None)) is None:
            kept.append(group)
        else:
            kept[n] = _with(kept[n], group.members, poles)
    return kept


def _is_part(group: Group, host: Group, poles: Floats) -> bool:
    """Named groups are one only on one plane, as when each station numbers its own sets. Any other
    may be a chance clump in the tail of a loose set."""
    reach = SAME_SET_DEG / 2
    if not group.name:
        spread = math.sqrt(np.mean(angle_between(poles[host.members], host.pole) ** 2))
        reach = max(SAME_SET_DEG, _TAIL_SPREADS * spread)
    return bool(angle_between(group.pole, host.pole) < reach)


def _gather(groups: list[Group], poles: Floats, free: Flags) -> None:
    """Free readings join the group that they lie near."""
    for n, members in enumerate(nearest(poles, free, [group.pole for group in groups])):
        groups[n] = _with(groups[n], members, poles)
        free[members] = False


def nearest(poles: Floats, free: Flags, means: list[Floats]) -> list[Indices]:
    """For each mean, the free poles that are near it and no nearer to another."""
    if not means:
        return []
    apart = angle_between(poles[:, None], np.array(means))
    near = free & (apart.min(axis=1) <= SAME_SET_DEG)
    return [np.flatnonzero(near & (apart.argmin(axis=1) == n)) for n in range(len(means))]


def _with(group: Group, more: Indices, poles: Floats) -> Group:
    members = np.append(group.members, more)
    return replace(group, members=members, pole=fisher(poles[members]).mean)


def _is_beyond_chance(size: int, width: float, among: int) -> bool:
    share = 1 - math.cos(math.radians(max(width, _FINEST_DEG)))  # of the hemisphere
    return size >= FEWEST_TRACES and bool(among * bdtrc(size - 2, among - 1, share) <= _CHANCE)
