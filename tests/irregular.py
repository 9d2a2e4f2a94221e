"""Rock whose joints each have their own orientation and an irregular spacing, as a scanner sees it.

Unlike `tests.blocky`, it has any number of sets, joints of one set may meet, thin slabs leave faces
too narrow to find, and what looks away from the scanner is in shadow.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tests.faces import scattered
from tests.slopes import SITE, Slope, pole

SETS = (((35, 170), 0.45), ((80, 125), 0.6), ((75, 235), 0.7))
_DEEP = 1.5  # metres either side of the slope


@dataclass
class Irregular:
    sets: tuple = SETS  # of ((dip, dip direction), mean spacing)
    scatter: float = 0.0  # degrees, on each axis
    variation: float = 0.4  # the gaps' standard deviation over their mean; 1 is wholly random
    face: tuple = (65, 180)
    width: float = 8.0
    height: float = 6.0
    seed: int = 0

    @cached_property
    def joints(self):
        """The set, pole and distance from the middle of the slope of each, in the slope's axes."""
        rng, axes, found = np.random.default_rng(self.seed), Slope(face=self.face).axes, []
        for n, (plane, spacing) in enumerate(self.sets):
            mean = axes @ pole(*plane)
            reach = np.abs(mean) @ (self.width / 2, self.height / 2, _DEEP)
            gaps = rng.gamma(self.variation**-2, size=round(2 * reach / spacing))
            levels = (np.cumsum(gaps) - gaps / 2) / gaps.mean() * spacing - reach
            poles = scattered(rng, plane, len(levels), self.scatter) @ axes.T
            way = mean * (1, 1, 0) / (mean[:2] @ mean[:2])  # each is placed where it crops out
            found.append((np.full(len(levels), n), poles, levels * (poles @ way)))
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def spacings(self):
        """Of the joints that crop out, from the length of their traces on the slope."""
        member, poles, levels = self.joints
        x, y = np.meshgrid(*(np.linspace(-s / 2, s / 2, 200) for s in (self.width, self.height)))
        off = np.column_stack([x.ravel(), y.ravel()]) @ poles[:, :2].T - levels
        return 0.1 / np.bincount(member, (np.abs(off) < 0.05).mean(axis=0))

    def scan(self, count, noise=0.003):
        """Points from three stations, and the joint that each is on."""
        rng, (_, poles, levels) = np.random.default_rng([self.seed, 1]), self.joints
        aims = rng.uniform(-0.5, 0.5, (count, 3)) * (self.width, self.height, 0)
        rays = np.array([(-0.6, 0, 1), (0.6, 0, 1), (0, 0.6, 1)])[np.arange(count) % 3]
        depths = (levels - aims @ poles.T) / (rays @ poles.T)
        # A block is named by the sides of the joints that it is on.
        keys = rng.integers(2**62, size=len(levels))
        is_above = (aims + _DEEP * rays) @ poles.T > levels
        first = np.bitwise_xor.reduce(keys * is_above, axis=1)
        depths[np.abs(depths) > _DEEP] = -_DEEP
        order = np.argsort(-depths, axis=1)[:, : (depths > -_DEEP).sum(axis=1).max() + 1]
        tops = np.column_stack([np.full(count, _DEEP), np.take_along_axis(depths, order, 1)])
        names = np.bitwise_xor.accumulate(np.column_stack([first, keys[order[:, :-1]]]), axis=1)
        block = np.unique(names, return_inverse=True)[1].ravel()
        lengths, middles = -np.diff(tops).ravel(), (tops[:, 1:] + tops[:, :-1]).ravel() / 2
        out = np.bincount(block, lengths * middles) / (np.bincount(block, lengths) + 1e-12)
        hit = (out < rng.uniform(-0.2, 0.2, len(out)))[block].reshape(count, -1).argmax(axis=1)
        ray = np.flatnonzero((hit > 0) & (tops[np.arange(count), hit] > -_DEEP))
        points = aims[ray] + tops[ray, hit[ray], None] * rays[ray]
        points += rng.normal(0, noise, points.shape)
        return SITE + points @ Slope(face=self.face).axes, order[ray, hit[ray] - 1]
