"""Which photos to match with which: a few for each, however many there are.

They are chosen by what the photos show, so neither GPS nor the order of the names matters.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from fracture_mapper.core.arrays import Column, Floats, Indices, components
from fracture_mapper.core.progress import Progress
from fracture_mapper.surfaces.cameras.features import root_sift

_VOTERS = 1500  # of each photo's features
_NEIGHBOURS = 8
# Each photo first tries its likeliest. Those may all be from one strip or one spot, so in later
# rounds it tries only photos that it is not yet linked to within two steps.
_LIKELIEST, _FURTHER = 5, 4
MOST_TRIES = _LIKELIEST + _FURTHER


def likeness(progress: Progress, descriptions: Sequence[Column]) -> Floats:
    """For each two photos, the votes of features that find their like in the other.

    All are looked up in one forest of trees. A vote is by how much nearer a feature's neighbour is
    than the last of its neighbours, which stands for chance.
    """
    voters = [root_sift(own[:_VOTERS]) for own in descriptions]
    photo = np.repeat(np.arange(len(voters)), [len(own) for own in voters])
    votes = np.zeros((len(voters), len(voters)))
    if len(photo) <= _NEIGHBOURS:
        return votes
    cv2.setRNGSeed(0)
    everything = np.concatenate(voters)
    forest = cv2.flann.Index(everything, {"algorithm": 1, "trees": 4})
    for number in progress.track(np.unique(photo), "Looking for overlaps"):
        near, squares = forest.knnSearch(voters[number], _NEIGHBOURS + 1, params={"checks": 48})
        weights = (1 - squares / np.maximum(squares[:, -1:], 1e-9)) ** 4
        votes[number] = np.bincount(photo[near].ravel(), weights.ravel(), len(voters))
    return votes + votes.T


def link(progress: Progress, votes: Floats, overlap: Callable[[int, int], bool]) -> Indices:
    """The largest group of photos that connect.

    `overlap` is asked about the pairs that are worth it, each once and with the lower first.
    """
    count = len(votes)
    tried, linked = np.eye(count, dtype=bool), np.eye(count, dtype=np.float32)
    passed = tried.copy()
    for turn in progress.track(range(count * MOST_TRIES), "Matching features"):
        round_, photo = divmod(turn, count)
        if round_ >= _LIKELIEST:
            passed[photo] = tried[photo] | (linked[photo] @ linked > 0)
        if passed[photo].all():
            continue
        other = int(np.where(passed[photo], -1, votes[photo]).argmax())
        passed[photo, other] = True
        if not tried[photo, other]:
            tried[photo, other] = tried[other, photo] = True
            linked[photo, other] = linked[other, photo] = overlap(*sorted((photo, other)))
    first, second = np.nonzero(linked)
    group = components(first, second, count)
    return np.flatnonzero(group == np.bincount(group).argmax())
