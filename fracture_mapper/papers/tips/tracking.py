"""A track is one tip from frame to frame.

A running crack outstrips its neighbours' tips, so the nearest tip in the next frame is often
another one. But a crack stays where it has been: the same tip is found by walking on along it.
Where the crack forks, the nearer tip keeps the track.
A tip may be missing from two frames in a row.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.core.arrays import Floats
from fracture_mapper.papers.tips.cracks import Cracks

_DRIFT_PX = 10.0  # how far a crack may shift between frames
_FRAMES_REMEMBERED = 3
_SAME_CRACK_PX = 2.0


@dataclass(frozen=True, eq=False)
class Sighting:
    track: int
    frame: int
    point: Floats
    heading: Floats
    way: Floats  # from the track's last sighting to this one
    sign: float = math.nan  # -1 for a retreat, and NaN at a first sighting
    frames_taken: float = math.nan


class Tracker:
    def __init__(self) -> None:
        self.sightings: list[Sighting] = []
        self._frames, self._tracks = itertools.count(), itertools.count(1)
        # Latest first: the cracks, and the track of each tip that no later frame has continued.
        self._recent: deque[tuple[Cracks, dict[int, int]]] = deque(maxlen=_FRAMES_REMEMBERED)

    def add(self, cracks: Cracks) -> None:
        frame = next(self._frames)
        moves: dict[int, tuple[int, Floats, float, float]] = {}
        for age, (earlier, open_tracks) in enumerate(self._recent, 1):
            options = sorted(_moves(earlier, list(open_tracks), cracks), key=_distance)
            for old, new, way, sign in options:
                if old in open_tracks and new not in moves:
                    moves[new] = (open_tracks.pop(old), way, sign, age)
        tracks = {}
        for tip, (point, heading) in enumerate(zip(cracks.tips, cracks.headings, strict=True)):
            first = (np.array([point, point]), math.nan, math.nan)
            tracks[tip], way, sign, taken = moves.get(tip) or (next(self._tracks), *first)
            self.sightings.append(Sighting(tracks[tip], frame, point, heading, way, sign, taken))
        self._recent.appendleft((cracks, tracks))


Move = tuple[int, int, Floats, float]  # the old tip, the new one, the way and its sign


def _distance(move: Move) -> float:
    return float(shapely.LineString(move[2]).length)


def _moves(old: Cracks, open_tips: list[int], new: Cracks) -> Iterator[Move]:
    """Growth, and the retreats of a faint tip that one frame shows less of than the last."""
    if not open_tips:
        return
    for tip in open_tips:
        if ahead := _ahead(old, tip, new):
            way = ahead[1]
            backwards = len(way) == 2 and (way[1] - way[0]) @ old.headings[tip] < 0
            yield tip, ahead[0], way, -1.0 if backwards else 1.0
    for tip in range(len(new.tips)):
        if (ahead := _ahead(new, tip, old)) and len(ahead[1]) > 2:
            yield ahead[0], tip, ahead[1][::-1], -1.0


def _ahead(own: Cracks, tip: int, other: Cracks) -> tuple[int, Floats] | None:
    """The other frame's tip that lies on from this one, if the way there is mostly new crack."""
    found = other.way_ahead(own.tips[tip], own.headings[tip], _DRIFT_PX)
    if found is None:
        return None
    far = found[1][int(_DRIFT_PX) :]
    if not len(far):  # a tip close by that faces this one belongs to another crack
        return found if other.headings[found[0]] @ own.headings[tip] > -0.3 else None
    return found if (own.distances(far) > _SAME_CRACK_PX).mean() > 0.5 else None
