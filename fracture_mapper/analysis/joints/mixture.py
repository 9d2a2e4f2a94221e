"""Joint sets as a mixture: each scatters its poles about a mean, among random joints.

A trace gives one of two kinds of evidence. With a fitted plane, it gives a pole. Without one, it
gives a line in which its joint cuts the face, and so only says that the pole is square to that
line. Sets are added one at a time, for as long as each explains more than it costs.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.geometry.poles import angle_between, normal, sine_between

FEWEST_TRACES = 3
_MOST_SETS = 8
_MOST_TRACES = 2000  # that the search looks at
_CLOSEST_DEG = 15.0
_SPREADS = np.radians([3.0, 20.0])  # the limits of a set's standard deviation on each axis
_FIRST_SPREAD, _FIRST_SHARE = math.radians(6), 0.15
_STARTS = 3
# With these, simulated readings of three sets give three, and random ones seldom any.
_LOOK_AHEAD, _PATIENT_COST = 3, 0.7
_ROUNDS = 30
# Fibonacci's spiral over the upper hemisphere, about 4 degrees apart.
_TURNS = np.arange(1200)
_TRIAL_POLES = normal(np.degrees(np.arccos((_TURNS + 0.5) / len(_TURNS))), _TURNS * 137.50776)


class Evidence(Protocol):
    def __len__(self) -> int: ...

    def take(self, which: NDArray[Any]) -> Self: ...

    def odds(self, means: Floats, spreads: Floats) -> Floats:
        """For each trace and set, how much likelier the set makes it than a random joint would."""

    def refit(self, weights: Floats, mean: Floats, spread: float) -> tuple[Floats, float]:
        """A better mean and spread for the set that has these shares of the traces."""


@dataclass(frozen=True)
class Poles:
    poles: Floats
    least_spread: float = 0.0  # of a set, in radians

    def __len__(self) -> int:
        return len(self.poles)

    def take(self, which: NDArray[Any]) -> Poles:
        return Poles(self.poles[which], self.least_spread)

    def odds(self, means: Floats, spreads: Floats) -> Floats:
        angles = np.radians(angle_between(self.poles[:, None], means))
        return np.asarray(np.exp(-0.5 * (angles / spreads) ** 2) / spreads**2)

    def refit(self, weights: Floats, mean: Floats, spread: float) -> tuple[Floats, float]:
        mean = np.linalg.eigh((self.poles.T * weights) @ self.poles)[1][:, 2]
        squares = np.radians(angle_between(self.poles, mean)) ** 2
        return mean, max(math.sqrt(np.average(squares, weights=weights) / 2), self.least_spread)


@dataclass(frozen=True)
class Lines:
    """Trace directions, each with the normal of the face where it lies.

    Every line lies in its own face, which would make the face the best joint of all. But a joint
    near the face's plane could cut it in any direction, so the odds carry the sine between them.
    """

    lines: Floats
    faces: Floats

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, which: NDArray[Any]) -> Lines:
        return Lines(self.lines[which], self.faces[which])

    def odds(self, means: Floats, spreads: Floats) -> Floats:
        density = np.exp(-0.5 * (self.lines @ means.T / spreads) ** 2) / spreads
        return np.asarray(math.sqrt(math.pi / 2) * self.sines(means) * density)

    def refit(self, weights: Floats, mean: Floats, spread: float) -> tuple[Floats, float]:
        misfit = (self.lines.T * weights) @ self.lines / spread**2
        grazing = (self.faces.T * weights / self.sines(mean[None])[:, 0] ** 2) @ self.faces
        mean = np.linalg.eigh(misfit + grazing)[1][:, 0]
        return mean, math.sqrt(np.average((self.lines @ mean) ** 2, weights=weights))

    def sines(self, means: Floats) -> Floats:
        return np.maximum(sine_between(self.faces[:, None], means), 0.05)

    def misses(self, means: Floats) -> Floats:
        """The angle, in the face, between each line and each set's trace there, in degrees."""
        return np.degrees(
            np.arcsin(np.minimum(np.abs(self.lines @ means.T) / self.sines(means), 1))
        )


@dataclass(frozen=True)
class Mixture:
    means: Floats
    spreads: Floats
    shares: Floats  # the rest is random

    def with_set(self, mean: Floats, spread: float = _FIRST_SPREAD) -> Mixture:
        """With one more, which takes its share from the others and from the background."""
        return Mixture(
            np.vstack([self.means, mean]),
            np.append(self.spreads, np.clip(np.nan_to_num(spread), *_SPREADS)),
            np.append(self.shares * (1 - _FIRST_SHARE), _FIRST_SHARE),
        )

    def support(self, evidence: Evidence) -> Floats:
        """For each trace, the odds of the background and then of each set, times their shares."""
        background = np.full((len(evidence), 1), max(1 - self.shares.sum(), 0.01))
        return np.hstack([background, evidence.odds(self.means, self.spreads) * self.shares])

    def labels(self, evidence: Evidence) -> Indices:
        """Each trace's set, from 1, or 0 for none."""
        return np.asarray(self.support(evidence).argmax(axis=1))

    def score(self, evidence: Evidence, strictness: float = 1.0) -> float:
        """The log-likelihood, less Schwarz's penalty and a little more for small samples."""
        cost = strictness * len(self.means) * (2 * math.log(max(len(evidence), 1)) + 2)
        return float(np.log(self.support(evidence).sum(axis=1)).sum()) - cost

    def refined(self, evidence: Evidence) -> Mixture:
        """The result of expectation-maximisation from this start."""
        mixture = self
        for _ in range(_ROUNDS):
            support = mixture.support(evidence)
            weights = (support / support.sum(axis=1, keepdims=True))[:, 1:].T + 1e-12
            fits = map(evidence.refit, weights, mixture.means, mixture.spreads)
            means, spreads = map(np.array, zip(*fits, strict=True))
            mixture = Mixture(means, np.clip(spreads, *_SPREADS), weights.mean(axis=1))
        return mixture

    def is_plausible(self, evidence: Evidence) -> bool:
        """Whether each set has enough traces, and is more than a shoulder of another."""
        sizes = np.bincount(self.labels(evidence), minlength=len(self.means) + 1)[1:]
        first, second = np.triu_indices(len(self.means), 1)
        needed = np.maximum(np.degrees(self.spreads[first] + self.spreads[second]), _CLOSEST_DEG)
        apart = angle_between(self.means[first], self.means[second]) >= needed
        return bool(apart.all() and (sizes >= FEWEST_TRACES).all())


def find_mixture(evidence: Evidence, patient: bool = False) -> Mixture:
    """A `patient` search asks less of a set, and goes on past ones that do not pay by themselves.

    That suits compass readings, which are few and loose, and are mostly of sets: no one set stands
    out from a background that is made of the others.
    """
    best = latest = Mixture(np.empty((0, 3)), np.empty(0), np.empty(0))
    if len(evidence) < FEWEST_TRACES:
        return best
    evidence = evidence.take(np.arange(0, len(evidence), math.ceil(len(evidence) / _MOST_TRACES)))
    trial_odds = evidence.odds(_TRIAL_POLES, np.array([_FIRST_SPREAD]))

    def score(mixture: Mixture) -> float:
        return mixture.score(evidence, _PATIENT_COST if patient else 1.0)

    while len(latest.means) < min(_MOST_SETS, len(best.means) + (_LOOK_AHEAD if patient else 1)):
        grown = [start.refined(evidence) for start in _starts(latest, evidence, trial_odds)]
        if not (grown := [mixture for mixture in grown if mixture.is_plausible(evidence)]):
            break
        latest = max(grown, key=score)
        best = max(best, latest, key=score)
    return best


def _starts(mixture: Mixture, evidence: Evidence, trial_odds: Floats) -> list[Mixture]:
    """The mixture with one more set, at each of the few places that would help it most."""
    explained = mixture.support(evidence).sum(axis=1, keepdims=True)
    gains = np.log(1 - _FIRST_SHARE + _FIRST_SHARE * trial_odds / explained).sum(axis=0)
    taken, starts = mixture.means, []
    for _ in range(_STARTS):
        free = (angle_between(_TRIAL_POLES[:, None], taken) > _CLOSEST_DEG).all(axis=1)
        pole = _TRIAL_POLES[np.argmax(np.where(free, gains, -np.inf))]
        taken = np.vstack([taken, pole])
        starts.append(mixture.with_set(pole))
    return starts
