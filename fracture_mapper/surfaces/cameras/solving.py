"""Photos become cameras that agree with each other, in units and axes of their own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fracture_mapper.core.arrays import Column, Indices
from fracture_mapper.core.errors import InputError, listed
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.io.checkpoints import Checkpoints, digest
from fracture_mapper.io.photos import FEWEST_PHOTOS, Photo
from fracture_mapper.surfaces.cameras import colmap
from fracture_mapper.surfaces.cameras.adjustment import Priors, adjust
from fracture_mapper.surfaces.cameras.ties import TiedScene

_LEAST_PARALLAX_DEG = 2.0  # a step of a thirtieth of the distance
# In trials, needless lenses changed the miss by 1%, and needed ones more than halved it.
_ALIKE, _FAR_BETTER = 0.1, 0.75


def solve(
    progress: Progress, folder: Path, photos: Sequence[Photo], saved: Checkpoints, scratch: Path
) -> TiedScene:
    """The largest group of photos that connect, which must be at least half of them."""
    kinds = [repr((photo.size, photo.tags.lens)) for photo in photos]
    with progress.part(0.0, 0.9):
        tied = _solved(progress, folder, photos, kinds, saved, scratch)
    # Photos of one size that do not state their lens may yet be from several.
    apart = [kind if own.tags.focal else own.name for kind, own in zip(kinds, photos, strict=True)]
    by_path = {photo.path: kind for photo, kind in zip(photos, apart, strict=True)}
    lenses = np.unique([by_path[own.photo] for own in tied.scene.cameras], return_inverse=True)[1]
    if lenses.max() == tied.lenses.max():
        return tied
    with progress.part(0.9, 0.9):
        one, several = (_miss(progress, replace(tied, lenses=n)) for n in (tied.lenses, lenses))
    if math.isclose(one, several, rel_tol=_ALIKE):
        return tied
    with progress.part(0.9, 1.0), suppress(InputError):
        other = _solved(progress, folder, photos, apart, saved, scratch)
        with progress.part(1.0, 1.0):
            if len(other.lenses) >= len(lenses) and _miss(progress, other) < _FAR_BETTER * one:
                return other
    return tied


def _miss(progress: Progress, tied: TiedScene) -> float:
    """The median, at the best fit."""
    unknown = Priors(np.full(tied.lenses.max() + 1, math.nan))
    best = adjust(progress, tied.without_strays().thinned(), unknown)
    return float(np.median(norm(np.concatenate(best.misses()))))


def _solved(
    progress: Progress,
    folder: Path,
    photos: Sequence[Photo],
    kinds: list[str],
    saved: Checkpoints,
    scratch: Path,
) -> TiedScene:
    """Photos of one kind share a lens."""
    lenses = np.unique(kinds, return_inverse=True)[1]

    def work() -> tuple[Column, ...]:
        home = scratch / key
        home.mkdir()
        group, pairs = colmap.match_photos(progress, home, photos, lenses, saved)
        _check_overlap(folder, photos, group)
        with progress.part(0.7, 1.0):
            arrays = colmap.find_cameras(progress, home, len(group), pairs)
        if len(arrays[0]) < FEWEST_PHOTOS:
            raise _no_depth(folder)
        _check_overlap(folder, photos, arrays[0])
        return arrays

    key = digest("cameras", colmap.VERSION, [photo.digest for photo in photos], kinds)
    tied = colmap.as_tied(saved.once(key, work), photos, lenses)
    if np.median(tied.parallax()) < _LEAST_PARALLAX_DEG:
        raise _no_depth(folder)
    return tied


def _check_overlap(folder: Path, photos: Sequence[Photo], group: Indices) -> None:
    if len(group) < max(FEWEST_PHOTOS, len(photos) / 2):
        names = listed([photos[number].name for number in group])
        found = f"only {len(group)} of {len(photos)} ({names})" if len(group) > 1 else "none"
        raise InputError(
            f"The photos in {folder} overlap too little, and {found} connect; take them so that "
            "each shares two thirds with the next, and keep one site in a folder."
        )


def _no_depth(folder: Path) -> InputError:
    return InputError(
        f"The photos in {folder} give no depth, since they overlap too little or are all from one "
        "spot; step sideways between them, by about a fifth of the distance to the rock."
    )
