"""How often a set's 95% intervals hold the truth, on simulated outcrops; and how true the
mean lengths of three sets are among short random cracks.

python benchmarks/set_intervals.py

The intervals hold the truth in 94-98% of outcrops of about 130 traces, and in 88-97% of those with
about 17. Among short random cracks, the three sets' mean lengths average 95-100% of the truth.
"""

import numpy as np
import shapely

from fracture_mapper import api
from tests.analysis.sets.test_background import THREE_SETS, mean_length_shares
from tests.networks import simulate

SAMPLES = 100
TRUTH = {"direction_{}_deg": 60, "spacing_{}_m": 0.5, "mean_length_{}_m": 2, "p21_{}": 2}


def coverage() -> None:
    rng = np.random.default_rng(0)
    for side in (3, 10):
        rows = [
            api.analyse_lines(
                simulate(rng, side, 60, 6, 0.5, 2),
                area=shapely.box(0, 0, side, side),
                pixel_size=1,
                surface="plan",
                sets="0-180",
            )["sets"].rows()[0]
            for _ in range(SAMPLES)
        ]
        print(f"About {np.mean([row['count'] for row in rows]):.0f} traces:")
        for name, truth in TRUTH.items():
            low, high = (
                np.array([row[name.format(end)] for row in rows], float) for end in ("low", "high")
            )
            print(f"  {name.format('*')} holds it in {np.mean((low < truth) & (truth < high)):.0%}")


def among_cracks(samples: int = 20) -> None:
    rng = np.random.default_rng(0)
    shares = np.array([mean_length_shares(rng, 12) for _ in range(samples)])
    for (azimuth, _, spacing, _), own in zip(THREE_SETS, shares.T, strict=True):
        print(
            f"The set at {azimuth}°, {spacing} m apart: its mean length is {np.nanmean(own):.0%} "
            f"of the truth, give or take {np.nanstd(own):.0%}"
        )


if __name__ == "__main__":
    coverage()
    among_cracks()
