"""Joint sets in space: which traces belong together, and the plane of each set.

Sets are found first among the fitted poles, and exposed faces may add to them. A trace with no
plane joins the set that would cut the face in its direction. The directions of those still left may
solve further sets; whatever remains keeps the set that its angle in the image gave it, which may
have no plane.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fracture_mapper.analysis.joints.directions import Solution, find_solved_sets, solve
from fracture_mapper.analysis.joints.mixture import FEWEST_TRACES, Lines, Poles, find_mixture
from fracture_mapper.analysis.joints.planes import TracePlanes
from fracture_mapper.analysis.sets.directions import LEAST_SET_SHARE
from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.geometry.poles import angle_between, fisher

POLES, DIRECTIONS, TYPED, TYPED_POLES = "poles", "directions", "typed", "typed poles"
READINGS, FACETS, POLES_AND_FACETS = "readings", "facets", "poles and facets"
MEASURED_PLANES = {POLES, DIRECTIONS, FACETS, POLES_AND_FACETS}
SAME_SET_DEG = 20.0  # as between sets of traces
# A plane this near the face's holds any line on it, so its holding a set's traces proves nothing.
GRAZING_DEG = 20.0
_NEAR_DEG = 15.0  # a trace this near a set's, in the face, is of that set
_FARTHEST_DEG = 30.0
_CORE_DEG = 35.0
_CORE_SHARE = 2 / 3
_SHARING_ROUNDS = 10


@dataclass(frozen=True)
class SetPlane:
    pole: Floats  # in ground axes
    source: str
    pole_count: int | None
    k: float
    alpha95: float

    @classmethod
    def of_poles(cls, poles: Floats, source: str = POLES) -> SetPlane:
        statistics = fisher(poles)
        return cls(statistics.mean, source, len(poles), statistics.k, statistics.alpha95)

    @classmethod
    def of_directions(cls, solution: Solution) -> SetPlane:
        return cls(solution.pole, DIRECTIONS, 0, math.nan, solution.error)


@dataclass(frozen=True)
class SetInSpace:
    members: Indices
    plane: SetPlane | None


def find_joint_sets(
    planes: TracePlanes, in_image: Indices, exposed: Sequence[SetPlane] = ()
) -> tuple[list[SetInSpace], bool]:
    """The sets, and whether some could be solved in two ways, and so were not.

    `in_image` is each trace's set by its angle in the image alone, or 0. The sets of `exposed`
    faces are given only if they have traces.
    """
    sets, free = _pole_sets(planes, in_image, exposed)
    # Later searches also see the traces that are taken, whose absence would look like structure.
    draped = np.flatnonzero(np.isfinite(planes.line[:, 0]))
    ambiguous = False
    for group, solution in find_solved_sets(Lines(planes.line[draped], planes.face[draped])):
        if len(members := _if_free(draped[group], free)) and solution:
            sets.append(SetInSpace(members, SetPlane.of_directions(solution)))
            free[members] = False
        ambiguous |= bool(len(members)) and solution is None
    for number in range(1, in_image.max(initial=0) + 1):
        if len(members := _if_free(np.flatnonzero(in_image == number), free)):
            sets.append(SetInSpace(members, plane_of_set(planes, members, by_directions=False)))
    return sets, ambiguous


def _if_free(group: Indices, free: Flags) -> Indices:
    """The free traces of a group, or none if it is mostly a set that has been found already."""
    members = group[free[group]]
    return members if 2 * len(members) > len(group) else members[:0]


def _pole_sets(
    planes: TracePlanes, in_image: Indices, exposed: Sequence[SetPlane]
) -> tuple[list[SetInSpace], Flags]:
    """The sets among the fitted poles, and which traces are still free to form others."""
    fixed = np.isfinite(planes.pole[:, 0])
    draped = np.isfinite(planes.line[:, 0])
    lines = Lines(np.nan_to_num(planes.line), np.nan_to_num(planes.face))
    poles = Poles(planes.pole[fixed])
    mixture = find_mixture(poles)
    labels = np.zeros(len(fixed), np.intp)
    labels[fixed] = mixture.labels(poles)
    numbers = range(1, len(mixture.means) + 1)
    found = [SetPlane.of_poles(planes.pole[labels == number]) for number in numbers]
    for plane in exposed:
        if (angle_between(mixture.means[: len(numbers)], plane.pole) > SAME_SET_DEG).all():
            found.append(plane)
            mixture = mixture.with_set(plane.pole, 1 / math.sqrt(plane.k))
            is_near = angle_between(planes.pole, plane.pole) <= SAME_SET_DEG
            labels[is_near & (labels == 0)] = len(found)
    reach = np.clip(
        2.5 * np.degrees(mixture.spreads) / lines.sines(mixture.means), _NEAR_DEG, _FARTHEST_DEG
    )
    near = (lines.misses(mixture.means) <= reach) & draped[:, None]
    shown = mixture.means[len(numbers) :]
    near[:, len(numbers) :] &= lines.sines(shown) >= math.sin(math.radians(GRAZING_DEG))
    # A set of the image that is mostly no plane's stays whole: to thin it would widen its spacing.
    is_held = 2 * np.bincount(in_image, near.any(axis=1)) > np.bincount(in_image)
    near[(in_image > 0) & ~is_held[in_image], len(numbers) :] = False
    joining = ~fixed & near.any(axis=1)
    if joining.any():
        support = np.where(near, mixture.support(lines)[:, 1:], -1)[joining]
        if len(shown):
            support = _shared_out(support, len(numbers))
        labels[joining] = np.where(support.max(axis=1) < 0, 0, 1 + support.argmax(axis=1))
    sets = [SetInSpace(np.flatnonzero(labels == n), plane) for n, plane in enumerate(found, 1)]
    # A trace that runs with a set but has another plane is a random joint, not a set to be found.
    return [joint for joint in sets if len(joint.members)], (labels == 0) & ~near.any(axis=1)


def _shared_out(support: Floats, fitted: int) -> Floats:
    """The edge of a face lies in two sets, so it goes to the one that explains more other traces.

    A set of faces, which come after the `fitted` ones, takes no traces if it would get only scraps:
    those would give it an intensity that is far too low.
    """
    odds, shares = np.maximum(support, 0) + 1e-300, np.ones(support.shape[1])
    for _ in range(_SHARING_ROUNDS):
        shares = (odds * shares / (odds @ shares)[:, None]).mean(axis=0) + 1e-6
    support = np.where(support < 0, -1, support * shares)
    counts = np.bincount(support.argmax(axis=1), minlength=len(shares))
    is_scant = counts < max(FEWEST_TRACES, LEAST_SET_SHARE * len(support))
    support[:, is_scant & (np.arange(len(shares)) >= fitted)] = -1
    return support


def plane_of_set(planes: TracePlanes, members: Indices, by_directions: bool) -> SetPlane | None:
    """The plane of a set that was made some other way, if its traces agree on one."""
    members = members[np.isfinite(planes.line[members, 0])]
    poles = planes.pole[members][np.isfinite(planes.pole[members, 0])]
    if len(poles) >= FEWEST_TRACES or 2 * len(poles) >= len(members) > 0:
        plane = SetPlane.of_poles(core) if len(core := poles[agreeing(poles)]) else None
        return None if plane and plane.alpha95 > _NEAR_DEG else plane
    if not by_directions or len(members) < FEWEST_TRACES:
        return None
    solution = solve(Lines(planes.line[members], planes.face[members]))
    return SetPlane.of_directions(solution) if solution.fixed else None


def agreeing(poles: Floats) -> Flags:
    """Which lie about the densest; none if too many lie elsewhere."""
    trials = poles[:: len(poles) // 200 + 1]
    centre = trials[(angle_between(trials[:, None], trials) <= _NEAR_DEG).sum(axis=1).argmax()]
    core = angle_between(poles, centre) <= _CORE_DEG
    return np.asarray(core & (core.sum() >= _CORE_SHARE * len(poles)))
