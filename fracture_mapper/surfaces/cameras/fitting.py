"""Fitting a scene to known places: the similarity, the places' real errors, and their blunders."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import chdtri, fdtri

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.io.control import FEWEST_PLACES

_TRIALS = 300
_MOST = 0.6  # the share of the places that are taken to be sound, at least
# A gross blunder is this many times the usual miss, and more of the site than doming could be.
_GROSS, _GROSS_SHARE = 8.0, 0.1
_FALSE_ALARMS = 0.01  # the chance that sound places have a finer blunder found among them
_LEAST_BLUNDER = 5.0  # times the least error that a place can have
_FINEST = 1 / 5000  # of the places' spread: no survey is taken to be better
_PLAIN_GPS = (2.0, 4.0)  # metres in plan and height, beside places whose accuracy is stated
_APART = 8  # the fewest places whose errors in plan and in height can be told apart


@dataclass(frozen=True)
class Similarity:
    scale: float
    turn: Floats
    shift: Floats

    def misses(self, ours: Floats, theirs: Floats) -> Floats:
        return norm(theirs - self.scale * ours @ self.turn.T - self.shift)


def spread(places: Floats) -> float:
    """The root mean square of the distances from their middle."""
    return float(np.sqrt(places.var(axis=0).sum()))


def similarity(
    ours: Floats, theirs: Floats, zenith: Floats | None = None, lever: float = 0.0
) -> Similarity:
    """The least-squares fit, with no mirroring (Horn 1987).

    A zenith in our axes is drawn toward their z, as hard as a place `lever` above the middle.
    """
    a, b = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    products = b.T @ a * (spread(theirs) / max(spread(ours), 1e-12))
    if zenith is not None:
        products[2] += lever**2 * zenith
    left, _, right = np.linalg.svd(products)
    turn = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    scale = max(float(np.sum(b * (a @ turn.T)) / max(np.sum(a * a), 1e-24)), 1e-12)
    return Similarity(scale, turn, theirs.mean(axis=0) - scale * turn @ ours.mean(axis=0))


def levelling(zenith: Floats) -> Floats:
    """The least turn that makes a direction z."""
    return np.asarray(Rotation.align_vectors([0, 0, 1], zenith)[0].as_matrix())


def without_gross_blunders(ours: Floats, theirs: Floats) -> Flags:
    """The places that fit with most others, by the least median of misses (Rousseeuw 1984)."""
    rng, most = np.random.default_rng(0), max(FEWEST_PLACES - 1, math.ceil(_MOST * len(ours)) - 1)
    triples = (rng.choice(len(ours), FEWEST_PLACES, replace=False) for _ in range(_TRIALS))
    fits = [similarity(ours[three], theirs[three]) for three in triples]
    # In our units, so that shrinking the scene onto a stuck receiver's one place is no good fit.
    misses = min(
        (fit.misses(ours, theirs) / fit.scale for fit in fits), key=lambda own: np.sort(own)[most]
    )
    return np.asarray(misses <= max(_GROSS * np.sort(misses)[most], _GROSS_SHARE * spread(ours)))


@dataclass(frozen=True)
class Misfits:
    """The steps from a scene to known places. Each method heeds only those that are `kept`.

    A step that a doubtful lens can explain is no error of the survey.
    """

    steps: Floats
    give: Floats  # the covariance that the ties alone leave the scene at those places
    least: Floats  # the standard deviations that the places have at best

    @classmethod
    def of(cls, steps: Floats, give: Floats, stated: Floats, size: float) -> Misfits:
        """`stated` is each accuracy in plan and height, or NaN; `size` is the places' spread."""
        plain = _PLAIN_GPS if np.isfinite(stated).any() else 0.0
        least = np.maximum(np.where(np.isfinite(stated), stated, plain), _FINEST * size)
        return cls(steps, give, least[:, [0, 0, 1]])

    def errors(self, kept: Flags) -> Floats:
        """The standard deviations of all the places.

        They are variance components (Förstner 1979), put at their upper quartile, since a few
        places may agree by luck.
        """
        steps, least = self.steps[kept], self.least[kept]
        together = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]]) | (len(steps) < _APART)
        factors = np.full(3, max(1.0, float(np.sqrt(np.mean((steps / least) ** 2)))))
        for _ in range(8):
            variances = (least * factors) ** 2
            inverse = np.linalg.inv(self._covariance(self.least * factors, kept))
            residuals = variances * (inverse @ steps.ravel()).reshape(-1, 3)
            freedom = (variances * np.diag(inverse).reshape(-1, 3)).sum(axis=0)
            squares = together @ ((residuals / least) ** 2).sum(axis=0)
            lucky = chdtri(np.maximum(together @ freedom, 1), 0.75)
            before, factors = factors, np.sqrt(np.maximum(squares / lucky, 1))
            if np.allclose(before, factors, rtol=0.01):
                break
        return np.asarray(self.least * factors)

    def evidence(self, kept: Flags) -> float:
        """The logarithm of the steps' likelihood."""
        both, steps = self._covariance(self.errors(kept), kept), self.steps[kept].ravel()
        return -float(np.linalg.slogdet(both)[1] + steps @ np.linalg.solve(both, steps)) / 2

    def without_blunders(self, progress: Progress, kept: Flags) -> Flags:
        """The worst place is judged by the others alone (Baarda 1968), until one passes."""
        errors = self.errors(kept)
        while kept.sum() > max(FEWEST_PLACES, _MOST * len(kept)):
            progress.progress(1 - kept.mean(), "Looking for blunders")
            rank = self._surprises(errors, kept)[0].argmax()
            worst = np.flatnonzero(kept)[rank]
            others = kept & (np.arange(len(kept)) != worst)
            errors, freedom = self.errors(others), 3 * others.sum() - 7
            surprise, miss = (own[rank] for own in self._surprises(errors, kept))
            usual = 3 * fdtri(3, freedom, 1 - _FALSE_ALARMS / kept.sum())
            if surprise < usual or (np.abs(miss) < _LEAST_BLUNDER * self.least[worst]).all():
                break
            kept = others
        return kept

    def _covariance(self, errors: Floats, kept: Flags) -> Floats:
        rows = np.repeat(kept, 3)
        return self.give[np.ix_(rows, rows)] + np.diag(errors[kept].ravel() ** 2)

    def _surprises(self, errors: Floats, kept: Flags) -> tuple[Floats, Floats]:
        """How far each place is from where the others put it: as chi squared, and as a step."""
        inverse, count = np.linalg.inv(self._covariance(errors, kept)), int(kept.sum())
        pulls = (inverse @ self.steps[kept].ravel()).reshape(-1, 3)
        blocks = np.einsum("iaib->iab", inverse.reshape(count, 3, count, 3))
        misses = np.linalg.solve(blocks, pulls[..., None])[..., 0]
        return np.sum(misses * pulls, axis=1), misses
