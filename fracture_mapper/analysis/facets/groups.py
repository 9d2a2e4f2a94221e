"""The sets among exposed faces, before they meet the traces.

Faces that look the way the slope does are the easiest to see, and blasting leaves more of them, so
even random faces crowd round the slope's pole. A set must therefore stand out from the poles just
around it, and more sharply than the middle of such a crowd does.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from fracture_mapper.analysis.facets.faces import Faces, mean_pole
from fracture_mapper.analysis.joints.reading_groups import Group
from fracture_mapper.analysis.sets.directions import LEAST_SET_SHARE
from fracture_mapper.core.arrays import Column, Floats, Indices, argmin_by_group, components, sums
from fracture_mapper.geometry.poles import angle_between

# The cones that are tried about each pole, and those that they are compared with, in degrees.
_CONES = ((1.25, 30), (2.5, 30), (5, 30), (10, 35), (15, 40), (20, 45), (25, 50))
_CROWD_DEG, _LOOSEST_SET_DEG = 20.0, 15.0  # standard deviations on each axis
# benchmarks/facet_sets.py shows how often these find sets that are there, and ones that are not.
_CHANCE, _FURTHER_CHANCE, _CHANCE_IN_A_CROWD = 0.005, 0.1, 0.01
_CHANCE_TOGETHER = 1e-3  # of several sets, none of which is sure alone
_SEEN_SHARE = 0.5  # of all orientations, those that a slope exposes
_MOST_POLES = 1500  # the largest faces' are searched, and the rest join what those show
_FEWEST_LARGE = 12
_REACH_DEG = (12.0, 25.0)  # the limits of a set's radius, which is three standard deviations
_TAIL_SIGMAS, _TAIL_DEG = 5, 32.0  # how far its tail may run, since few poles understate a scatter
_CLOSEST_DEG = 15.0
_MEDIAN_IN_SIGMAS = math.sqrt(2 * math.log(2))  # of the angle from the mean
_ROUNDS = 8
# A major joint forms this share of the surface searched or, with no traces, of the faces' area.
_MAJOR_SHARE, _MAJOR_OF_FACES = 0.1, 0.2
_MOST_PIECES = 2  # so many of its largest face would do; a crowd of small ones is no major joint
# A face with more misfit than both is a blasted wall: Barton's roughest joint has 1% of its width.
_BLASTED_M, _BLASTED_SHARE = 0.08, 0.01


@dataclass(frozen=True, eq=False)
class _Cluster:
    mean: Floats
    reach: float  # in degrees
    tail: float
    size: int

    def overlaps(self, other: _Cluster) -> bool:
        needed = max((self.reach + other.reach) / 2, _CLOSEST_DEG)
        return bool(angle_between(self.mean, other.mean) <= needed)


def group_faces(
    faces: Faces, count: int | None = None, surface: float | None = None, has_traces: bool = False
) -> list[Group]:
    """The sets, the one with most area first. Given a `count`, so many.

    `surface` is the area that was searched for the faces.
    """
    found = _clusters(_joints_poles(faces), count) if len(faces) > 1 else []
    sets = [
        members
        for members in _members(faces, found)
        if count
        or np.sqrt(faces.areas[members]).sum() >= LEAST_SET_SHARE * np.sqrt(faces.areas).sum()
    ]
    if surface:
        of_faces = np.inf if has_traces else _MAJOR_OF_FACES * faces.areas.sum()
        least_area = min(_MAJOR_SHARE * surface, of_faces)
        sets = _with_major_joints(faces, sets, least_area)
    sets.sort(key=lambda members: -faces.areas[members].sum())
    return [Group(members, faces.take(members).mean_pole, is_set=True) for members in sets[:count]]


def _members(faces: Faces, found: list[_Cluster]) -> list[Indices]:
    """Of each cluster that has any. A face left out of its set would widen the spacing, so a set
    also takes those in its tail, unless random faces would put half as many there."""
    if not found:
        return []
    means, reaches = np.array([c.mean for c in found]), np.array([c.reach for c in found])
    apart = angle_between(faces.poles[:, None], means)
    tails = np.array([c.tail for c in found])
    in_tail = (apart <= tails) & (apart > reaches).all(axis=1, keepdims=True)
    shares = (np.cos(np.radians(reaches)) - np.cos(np.radians(tails))) / _SEEN_SHARE
    by_chance = shares * (apart > tails).all(axis=1).sum()
    reaches = np.where(in_tail.sum(axis=0) > 2 * by_chance, tails, reaches)
    nearest = np.where(apart <= reaches, apart, np.inf).argmin(axis=1)
    each = (np.flatnonzero((nearest == n) & (apart[:, n] <= r)) for n, r in enumerate(reaches))
    return list(filter(len, each))


def _with_major_joints(faces: Faces, sets: list[Indices], least_area: float) -> list[Indices]:
    """A slab or a wedge that forms much of the slope governs it, though it has no parallels."""
    is_free = faces.misfits <= np.maximum(_BLASTED_M, _BLASTED_SHARE * faces.widths)
    for members in sets:
        is_free &= angle_between(faces.poles, faces.take(members).mean_pole) > _CLOSEST_DEG
        is_free[members] = False
    for face in np.argsort(-faces.areas)[: np.sum(faces.areas >= least_area / _MOST_PIECES)]:
        alike = is_free & (angle_between(faces.poles, faces.poles[face]) <= _REACH_DEG[0])
        if is_free[face] and faces.areas[alike].sum() >= least_area:
            sets, is_free = [*sets, np.flatnonzero(alike)], is_free & ~alike
    return sets


def _joints_poles(faces: Faces) -> Floats:
    """Largest first, and one for all the pieces of a joint, which would pass for a set."""
    first, second = faces.neighbours()
    same = faces.carry_on(first, second)[0]
    joint = components(first[same], second[same], len(faces))
    leaders = argmin_by_group(-faces.areas, joint)
    return faces.poles[leaders[np.argsort(-sums(joint, faces.areas, leaders))[:_MOST_POLES]]]


def _clusters(poles: Floats, count: int | None) -> list[_Cluster]:
    """No fewer than `count`, if there are poles enough."""
    trials, free = np.concatenate(list(_trials(poles))), np.ones(len(poles), bool)
    found: list[_Cluster] = []
    has_sure, together = (trials["is_sharp"] & (trials["chance"] <= _CHANCE)).any(), 1.0
    while len(trials):
        chances, is_set = trials["chance"], trials["is_sharp"] & (trials["chance"] <= _CHANCE)
        if found:  # which shows that the faces are joints, so less is asked of further sets
            chances = np.minimum(chances, _chances_among(trials, int(free.sum())))
        if found or not has_sure:
            is_set = (trials["is_sharp"] | trials["is_tight"]) & (chances <= _FURTHER_CHANCE)
        if not (is_set.any() or len(found) < (count or 0)):
            break
        # A narrow cone grows to hold its set, whereas a wide one may hold two.
        is_sure = is_set & (chances <= _CHANCE)
        best = trials[np.lexsort((chances, trials["cone"] * is_sure, ~is_sure, ~is_set))[0]]
        cluster = _settled(poles, best["among"], poles[best["centre"]], best["cone"])
        tried = angle_between(poles, poles[best["centre"]]) <= best["cone"]
        rivals = [c for c in found if cluster.overlaps(c)]
        if len(rivals) <= 1 and all(cluster.size > rival.size for rival in rivals):
            found = [c for c in found if c not in rivals] + [cluster]  # a rival was a clump in it
            together *= 1 if rivals else min(best["chance"], 1)
            free &= angle_between(poles, cluster.mean) > cluster.reach
        trials = trials[(free & ~tried)[trials["centre"]]]
    return found if count or has_sure or (len(found) > 1 and together <= _CHANCE_TOGETHER) else []


def _trials(poles: Floats) -> Iterator[Column]:
    """Each cone about each pole, with the chance of its holding so many of those around it.

    The largest quarter are also tried alone, and so on, since small random faces may swamp a set.
    """
    cosines, size = np.abs(poles @ poles.T), len(poles)
    while size == len(poles) or size >= _FEWEST_LARGE:
        for cones in _CONES:
            limits = np.cos(np.radians(cones))
            inside, around = ((cosines[:size, :size] >= c).sum(axis=1) - 1 for c in limits)
            share, wider = 1 - limits  # of the hemisphere
            places = min(size, 1 / share)  # where a cluster could have been
            in_a_crowd = bdtrc(inside - 1, around, _inner_share(cones, _CROWD_DEG))
            fields = {
                "centre": np.arange(size),
                "cone": np.full(size, cones[0], float),
                "among": np.full(size, size),
                "others": inside,
                "chance": places * bdtrc(inside - 1, around, share / wider),
                "is_sharp": in_a_crowd <= _CHANCE_IN_A_CROWD,
                "is_tight": inside >= around * _inner_share(cones, _LOOSEST_SET_DEG),
            }
            kinds = [(name, values.dtype) for name, values in fields.items()]
            yield np.rec.fromarrays(list(fields.values()), kinds)
        size //= 4


def _chances_among(trials: Column, left: int) -> Floats:
    """A loose set of few faces is known by its holding half of all that the other sets leave."""
    share, others = 1 - np.cos(np.radians(trials["cone"])), np.minimum(trials["others"], left - 1)
    chances = np.minimum(left, 1 / share) * bdtrc(others - 1, left - 1, share / _SEEN_SHARE)
    return np.where(2 * (others + 1) >= left, chances, np.inf)


def _inner_share(cones: tuple[float, float], spread: float) -> float:
    """Of the poles in the wider of two cones about the middle of a normal cluster."""
    inner, outer = np.expm1(-0.5 * np.square(cones) / spread**2)
    return float(inner / outer)


def _settled(poles: Floats, among: int, mean: Floats, reach: float) -> _Cluster:
    """The cluster that a cone lies in, as the first so many poles show it."""
    for _ in range(_ROUNDS):
        near = poles[:among][angle_between(poles[:among], mean) <= reach]
        mean = mean_pole(near, np.ones(len(near)))
        sigma = np.median(angle_between(near, mean)) / _MEDIAN_IN_SIGMAS
        reach = float(np.clip(3 * sigma, *_REACH_DEG))
    tail = float(np.clip(_TAIL_SIGMAS * sigma, reach, _TAIL_DEG))
    return _Cluster(mean, reach, tail, int(np.sum(angle_between(poles, mean) <= reach)))
