"""Finding which images show the same rock, so that it never lands on both sides of a split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fracture_mapper.core.progress import Progress

from .examples import Array
from .labelled import Labelled

_SIDE, _FEATURES = 640, 600  # px that an image is reduced to, and the most points taken from it
_CONTRAST = 0.01  # a quarter of SIFT's usual least, since rock is often plain
_NEIGHBOURS = 8
_DISTINCT = 0.7  # a match is this much closer than the furthest of those, which is by chance
_LEAST_MATCHES = 10
_MISFIT = 0.01  # of an image's side; it allows for some relief between two viewpoints


@dataclass(frozen=True)
class ImagePlace:
    group: int  # the first of the images that overlap this one, directly or through others
    matrix: Array  # 3 x 3, from this image's pixels to that one's


def places(progress: Progress, images: Sequence[Labelled]) -> list[ImagePlace]:
    found = [_features(image) for image in progress.track(images, "Looking for overlaps")]
    owner = np.repeat(np.arange(len(images)), [len(points) for points, _ in found])
    links: list[list[tuple[int, Array]]] = [[] for _ in images]
    if len(owner) > _NEIGHBOURS:
        points, looks = map(np.concatenate, zip(*found, strict=True))
        for pair in _matches(looks, owner):
            first, second = owner[pair[0]]
            step = _step(points[pair[:, 0]], points[pair[:, 1]], max(images[second].mask.shape))
            if step is not None:
                links[second].append((first, step))
                links[first].append((second, np.linalg.pinv(step)))
    placed: dict[int, ImagePlace] = {}
    for root in range(len(images)):
        waiting = [(root, np.eye(3))]
        for index, matrix in waiting:  # which grows as it goes, nearest first
            if index not in placed:
                placed[index] = ImagePlace(root, matrix)
                waiting += [(other, matrix @ step) for other, step in links[index]]
    return [placed[index] for index in range(len(images))]


def _step(first: Array, second: Array, side: int) -> Array | None:
    """The shift, turn and scale that enough matched points agree on, if there is one."""
    misfit = _MISFIT * side
    matrix, fits = cv2.estimateAffinePartial2D(first, second, ransacReprojThreshold=misfit)
    if matrix is None:
        return None
    ends = [np.unique(points[fits.ravel() > 0], axis=0) for points in (first, second)]
    if min(map(len, ends)) < _LEAST_MATCHES:
        return None
    # Any two straight cracks look alike, so points in a row prove nothing.
    breadth = np.linalg.eigvalsh(np.cov(ends[1].T))[0]
    return np.vstack([matrix, (0, 0, 1)]) if breadth > (2 * misfit) ** 2 else None


def _features(image: Labelled) -> tuple[Array, Array]:
    """Points in the labelled area, in the image's own pixels, and what each looks like."""
    shrink = min(_SIDE / max(image.mask.shape), 1)
    grey, area = (
        cv2.resize(layer, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        for layer in (cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY), image.area.astype(np.uint8))
    )
    keys, looks = cv2.SIFT.create(_FEATURES, contrastThreshold=_CONTRAST).detectAndCompute(
        grey, area
    )
    points = np.array([key.pt for key in keys], np.float32).reshape(-1, 2) / shrink
    return points, looks if keys else np.empty((0, 128), np.float32)


def _matches(looks: Array, owner: Array) -> list[Array]:
    """For each two images with enough in common, the pairs of their points that look alike."""
    cv2.setRNGSeed(0)
    index = cv2.flann.Index(looks, {"algorithm": 1, "trees": 2})
    near, squares = index.knnSearch(looks, _NEIGHBOURS, params={"checks": 64})
    near = np.asarray(near, np.intp)
    # Frames from a camera that stood still are all one another's neighbours, and all very close.
    chance = np.maximum(squares[:, -1:], np.median(squares[:, -1]))
    own, rank = np.nonzero((squares <= _DISTINCT**2 * chance) & (owner[near] != owner[:, None]))
    pairs = np.column_stack([own, near[own, rank]])
    keys = owner[pairs] @ (len(owner), 1)
    order = np.argsort(keys, kind="stable")
    groups = np.split(pairs[order], np.flatnonzero(np.diff(keys[order])) + 1)
    return sorted((g for g in groups if len(g) >= _LEAST_MATCHES), key=len, reverse=True)
