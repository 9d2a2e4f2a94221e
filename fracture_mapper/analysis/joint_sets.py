"""Joint sets in space: which traces belong together, and the plane of each set.

Sets are found first among the fitted poles. A trace with no plane joins the set that would cut the
face in its direction. The directions of those still left may solve further sets; whatever remains
is for the caller to group by its angle in the image, in sets that may have no plane.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fracture_mapper.analysis.joint_directions import Solution, find_solved_sets, solve
from fracture_mapper.analysis.joint_mixture import FEWEST_TRACES, Lines, Poles, find_mixture
from fracture_mapper.analysis.layers import Floats, Indices
from fracture_mapper.analysis.planes import Planes
from fracture_mapper.analysis.poles import angle_between, fisher

POLES, DIRECTIONS = "poles", "directions"
_NEAR_DEG = 15.0  # a trace this near a set's, in the face, is of that set
_FARTHEST_DEG = 30.0
_CORE_DEG = 35.0
_CORE_SHARE = 2 / 3


@dataclass(frozen=True)
class SetPlane:
    pole: Floats  # in ground axes
    source: str
    pole_count: int
    k: float
    alpha95: float

    @classmethod
    def of_poles(cls, poles: Floats) -> SetPlane:
        statistics = fisher(poles)
        return cls(statistics.mean, POLES, len(poles), statistics.k, statistics.alpha95)

    @classmethod
    def of_directions(cls, solution: Solution) -> SetPlane:
        return cls(solution.pole, DIRECTIONS, 0, math.nan, solution.error)


@dataclass(frozen=True)
class JointSets:
    members: list[Indices]
    planes: list[SetPlane]
    left: Indices  # traces that might yet form sets in the image
    ambiguous: bool  # whether some sets could be solved in two ways, and so were not


def find_joint_sets(planes: Planes) -> JointSets:
    fixed = np.isfinite(planes.pole[:, 0])
    draped = np.isfinite(planes.line[:, 0])
    lines = Lines(np.nan_to_num(planes.line), np.nan_to_num(planes.face))
    poles = Poles(planes.pole[fixed])
    mixture = find_mixture(poles)
    labels = np.zeros(len(fixed), np.intp)
    labels[fixed] = mixture.labels(poles)
    numbers = range(1, len(mixture.means) + 1)
    found = [SetPlane.of_poles(planes.pole[labels == number]) for number in numbers]
    reach = np.clip(
        2.5 * np.degrees(mixture.spreads) / lines.sines(mixture.means), _NEAR_DEG, _FARTHEST_DEG
    )
    near = (lines.misses(mixture.means) <= reach) & draped[:, None]
    joining = ~fixed & near.any(axis=1)
    if joining.any():
        support = np.where(near, mixture.support(lines)[:, 1:], -1)
        labels[joining] = 1 + support[joining].argmax(axis=1)
    members = [np.flatnonzero(labels == number) for number in numbers]
    # A trace that runs with a set but has another plane is a random joint, not a set to be found.
    free = (labels == 0) & ~near.any(axis=1)
    candidates = np.flatnonzero(free & draped)
    solved, ambiguous = find_solved_sets(lines.take(candidates))
    for group, solution in solved:
        members.append(candidates[group])
        found.append(SetPlane.of_directions(solution))
        free[candidates[group]] = False
    return JointSets(members, found, np.flatnonzero(free), ambiguous)


def plane_of_set(planes: Planes, members: Indices, by_directions: bool) -> SetPlane | None:
    """The plane of a set that was made some other way, if its traces agree on one."""
    members = members[np.isfinite(planes.line[members, 0])]
    poles = planes.pole[members][np.isfinite(planes.pole[members, 0])]
    if len(poles) >= FEWEST_TRACES or 2 * len(poles) >= len(members) > 0:
        trials = poles[:: len(poles) // 200 + 1]
        centre = trials[(angle_between(trials[:, None], trials) <= _NEAR_DEG).sum(axis=1).argmax()]
        core = poles[angle_between(poles, centre) <= _CORE_DEG]
        return SetPlane.of_poles(core) if len(core) >= _CORE_SHARE * len(poles) else None
    if not by_directions or len(members) < FEWEST_TRACES:
        return None
    solution = solve(Lines(planes.line[members], planes.face[members]))
    return SetPlane.of_directions(solution) if solution.fixed else None
