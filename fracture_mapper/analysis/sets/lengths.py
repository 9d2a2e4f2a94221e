"""Distributions of trace length, fitted by maximum likelihood with right censoring.

A censored trace says only that its fracture is at least that long. The power law starts at the
shortest trace, so that all four models describe the same data and their AICs can be compared.
The fits use closed forms where there are any, since scipy.stats takes several times as long.
"""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import log_ndtr, logsumexp, ndtr, softmax

from fracture_mapper.core.arrays import Flags, Floats

FEWEST_WHOLE = 8  # uncensored traces; fewer cannot tell one model from another


@dataclass(frozen=True)
class LengthFit:
    model: str
    parameters: dict[str, float]
    log_likelihood: float

    @property
    def aic(self) -> float:
        return 2 * len(self.parameters) - 2 * self.log_likelihood

    def cdf(self, lengths: Floats) -> Floats:
        """The share of fractures that are shorter than each length."""
        p, x = self.parameters, np.maximum(lengths, 1e-300)
        if self.model == "lognormal":
            return np.asarray(ndtr((np.log(x) - p["mu"]) / p["sigma"]))
        if self.model == "power law":
            return np.asarray(1 - np.minimum(p["minimum"] / x, 1) ** p["exponent"])
        return np.asarray(-np.expm1(-((x / p["scale"]) ** p.get("shape", 1))))


def fit_lengths(lengths: Floats, censored: Flags) -> list[LengthFit]:
    """Each model's fit, the best first; none if there are too few whole traces, or all alike."""
    logs, whole = np.log(lengths), ~censored
    if whole.sum() < FEWEST_WHOLE or not logs[whole].std() > 1e-3:
        return []
    fits = [fit(logs, whole) for fit in (_lognormal, _exponential, _weibull, _power_law)]
    return sorted(fits, key=lambda fit: fit.aic)


def kaplan_meier(lengths: Floats, censored: Flags) -> tuple[Floats, Floats]:
    """The lengths in order, and the share of fractures longer than each, with no model."""
    order = np.lexsort((censored, lengths))
    at_risk = np.arange(len(order), 0, -1)
    return lengths[order], np.cumprod(1 - ~censored[order] / at_risk, dtype=float)


def fits_to_json(fits: list[LengthFit]) -> str | None:
    return json.dumps([{**asdict(fit), "aic": fit.aic} for fit in fits]) if fits else None


def fits_from_json(text: str | None) -> list[LengthFit]:
    return [
        LengthFit(f["model"], f["parameters"], f["log_likelihood"])
        for f in json.loads(text or "[]")
    ]


def _lognormal(logs: Floats, whole: Flags) -> LengthFit:
    count, mean, variance = whole.sum(), logs[whole].mean(), logs[whole].var()
    bounds = logs[~whole]

    def misfit(guess: Floats) -> float:
        mu, sigma = guess[0], math.exp(guess[1])
        squares = (variance + (mean - mu) ** 2) / sigma**2
        density = -count * (mean + math.log(sigma) + (math.log(2 * math.pi) + squares) / 2)
        return float(-density - log_ndtr((mu - bounds) / sigma).sum())

    start = [logs.mean(), math.log(logs.std())]
    best = minimize(misfit, start, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-7})
    return LengthFit(
        "lognormal", {"mu": float(best.x[0]), "sigma": math.exp(best.x[1])}, -float(best.fun)
    )


def _exponential(logs: Floats, whole: Flags) -> LengthFit:
    scale, likelihood = _weibull_of_shape(logs, whole, 1.0)
    return LengthFit("exponential", {"scale": scale}, likelihood)


def _weibull(logs: Floats, whole: Flags) -> LengthFit:
    def slope(shape: float) -> float:
        return float(1 / shape + logs[whole].mean() - softmax(shape * logs) @ logs)

    shape = float(brentq(slope, 1e-3, 1e9))
    scale, likelihood = _weibull_of_shape(logs, whole, shape)
    return LengthFit("Weibull", {"shape": shape, "scale": scale}, likelihood)


def _weibull_of_shape(logs: Floats, whole: Flags, shape: float) -> tuple[float, float]:
    """The best scale for a shape, and the log-likelihood there."""
    count = whole.sum()
    power = logsumexp(shape * logs) - math.log(count)
    likelihood = count * (math.log(shape) - power - 1) + (shape - 1) * logs[whole].sum()
    return math.exp(power / shape), float(likelihood)


def _power_law(logs: Floats, whole: Flags) -> LengthFit:
    count, least = whole.sum(), logs[whole].min()
    exponent = float(count / np.maximum(logs - least, 0).sum())
    likelihood = float(count * (math.log(exponent) - 1) - logs[whole].sum())
    return LengthFit("power law", {"exponent": exponent, "minimum": math.exp(least)}, likelihood)
