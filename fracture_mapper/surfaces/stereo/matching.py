"""One photo's depth map: the best of its pairs' depths, refined against all its partners at once.

Semi-global matching draws depths toward whole pixels of parallax, which turns a joint face into a
staircase. Least-squares matching (Gruen 1985) has no such bias, and its patches follow the slant.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.geometry.grid import in_strips
from fracture_mapper.geometry.holes import filled
from fracture_mapper.surfaces.cameras.scene import Camera
from fracture_mapper.surfaces.stereo.pairs import match_pair
from fracture_mapper.surfaces.stereo.pinholes import Bytes, Transfer, epipolar_steps, pixel_grid
from fracture_mapper.surfaces.stereo.texture import FLAT, WINDOW, likeness, mean

Textured = tuple[Camera, Bytes]

_ROUNDS = 3
_LONGEST_STEP = 0.7  # px of parallax in a round; the texture's slope holds no further
_UNLIKE = 0.3  # a partner this unlike does not see the place, and has no say
_LEAST_LIKENESS = 0.4
_SURE_LIKENESS = 0.65  # over a wide patch, which the synthetic water's ripples seldom reach
_STEP = 1.0  # px of parallax: depths further apart than this are not smoothed together


def depth_map(own: Textured, partners: Sequence[Textured], ties: Floats) -> tuple[Floats, Flags]:
    """The nearness of each pixel, and whether its match is too good to be chance."""
    camera, texture = own
    nothing = np.full(texture.shape, np.nan, np.float32), np.zeros(texture.shape, bool)
    if not partners:
        return nothing
    guesses = [match_pair(camera, other, (texture, theirs), ties) for other, theirs in partners]
    rows = pixel_grid(camera)[1]
    nearness = in_strips(partial(_best, camera, partners), WINDOW, rows, texture, *guesses)
    del guesses
    if np.isnan(nearness).all():
        return nothing
    # Small gaps often close: what is guessed across them is kept only if the photos bear it out.
    refined = partial(_refined, camera, partners)
    both = in_strips(refined, _ROUNDS * WINDOW, rows, texture, filled(nearness))
    nearness, alike = both[..., 0], both[..., 1]
    nearness = np.where((alike > _LEAST_LIKENESS) & (nearness > 0), nearness, np.nan)
    return nearness, mean(alike, 3 * WINDOW) > _SURE_LIKENESS


def parallax_of(camera: Camera, others: Sequence[Camera]) -> float:
    """About how many pixels of parallax there are in a unit of nearness."""
    baselines = [np.linalg.norm(other.position - camera.position) for other in others]
    return float(camera.lens.focal * np.mean(baselines))


def _warped(texture: Bytes, transfer: Transfer, nearness: Floats) -> Floats:
    x, y, _ = transfer(nearness)
    return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderValue=FLAT) - np.float32(FLAT)


def _best(
    camera: Camera, partners: Sequence[Textured], rows: Floats, texture: Bytes, *guesses: Floats
) -> Floats:
    """Each pixel's guess that looks most alike in its own pair, and that most pairs share."""
    own, columns = texture - np.float32(FLAT), pixel_grid(camera)[0]
    near = _STEP / parallax_of(camera, [other for other, _ in partners])
    scored = []
    for (other, theirs), guess in zip(partners, guesses, strict=True):
        warped = _warped(theirs, Transfer(camera, other, columns, rows), np.nan_to_num(guess))
        alike = likeness(own, warped)
        scored.append((np.where(alike > _UNLIKE, guess, np.nan), alike))
    best, highest = np.full_like(own, np.nan), np.zeros_like(own)
    for guess, alike in scored:
        shared = np.sum([np.abs(rival - guess) < 2 * near for rival, _ in scored], 0, np.float32)
        score = alike * shared
        best, highest = np.where(score > highest, guess, best), np.maximum(score, highest)
    return best


def _refined(
    camera: Camera, partners: Sequence[Textured], rows: Floats, texture: Bytes, nearness: Floats
) -> Floats:
    """The nearness, and its likeness in the partner that is most alike."""
    own, columns = texture - np.float32(FLAT), pixel_grid(camera)[0]
    parallax = parallax_of(camera, [other for other, _ in partners])
    across, down = (cv2.Sobel(own, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    transfers = [Transfer(camera, other, columns, rows) for other, _ in partners]
    slopes = []  # how each partner's texture changes with nearness, along its epipolar lines
    for other, _ in partners:
        x, y = epipolar_steps(camera, other, columns, rows)
        slopes.append(across * x + down * y)

    def views(nearness: Floats) -> list[Floats]:
        pairs = zip(partners, transfers, strict=True)
        return [_warped(theirs, transfer, nearness) for (_, theirs), transfer in pairs]

    nearness = np.asarray(cv2.medianBlur(nearness, 5))
    weighted: list[Floats] = []
    for _ in range(_ROUNDS):
        nearness = cv2.bilateralFilter(nearness * parallax, 5, _STEP, 2) / np.float32(parallax)
        warped = views(nearness)
        if not weighted:
            says = (np.maximum(likeness(own, view) - _UNLIKE, 0.01) ** 2 for view in warped)
            weighted = [say * slope for say, slope in zip(says, slopes, strict=True)]
            firmness = mean(np.sum(np.multiply(weighted, slopes), axis=0)) + parallax**2
        pull = np.sum([w * (own - view) for w, view in zip(weighted, warped, strict=True)], axis=0)
        longest = _LONGEST_STEP / parallax
        nearness = nearness + np.clip(mean(pull) / firmness, -longest, longest)
    alike = np.max([likeness(own, view) for view in views(nearness)], axis=0)
    return np.dstack([nearness, alike])
