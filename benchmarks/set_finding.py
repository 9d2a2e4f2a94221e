"""How often the automatic sets are wrong.

    python benchmarks/set_finding.py [chance] [planted] [thinned]

`thinned` needs the geologists' trace maps in ../shared/data, and maps KL5 too.

Random directions make a set in 0-6.5% of samples. Planted patterns get the right number of sets in
90-100%. The one like KL5, with two lesser sets of 18 traces, gets it in 60%, and within the stated
range in 92%. With a tenth of their traces removed, KL5's two maps and four others keep their
number of sets in 19-20 of 20 trials, and Hästholmen in 13.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from fracture_mapper import api
from fracture_mapper.analysis.sets.rules import SetRule
from tests.networks import less_a_tenth, mixed, stored

DATA = Path(__file__).resolve().parents[2] / "shared/data"
# Each set's direction, spread and number of traces; then the number of random traces.
PLANTED = {
    "one set": ([(40, 8, 100)], 0),
    "one very broad set": ([(40, 25, 1000)], 0),
    "one set and 10 random": ([(40, 8, 50)], 10),
    "one set and 40 random": ([(40, 8, 60)], 40),
    "two sets and 200 random": ([(40, 8, 300), (120, 8, 200)], 200),
    "two sets of 15": ([(0, 8, 15), (90, 12, 15)], 5),
    "two sets 25° apart": ([(20, 4, 60), (45, 4, 60)], 0),
    "three sets and 30 random": ([(0, 8, 60), (60, 8, 40), (120, 8, 30)], 30),
    "four sets": ([(10, 6, 50), (55, 6, 50), (100, 6, 40), (145, 6, 30)], 20),
    "one set and two lesser, as on KL5": ([(75, 12, 50), (157, 10, 18), (26, 10, 18)], 9),
}


def chance(samples: int = 200) -> None:
    rng = np.random.default_rng(0)
    for count in (10, 50, 200, 5000):
        found = [SetRule().apply(*mixed(rng, [], count)) for _ in range(samples)]
        false = [sets for sets in found if sets.ids.any()]
        print(
            f"{count} traces in random directions: a set in {len(false) / samples:.1%} of "
            f"{samples} samples, and one not called doubtful in "
            f"{sum(sets.fewest > 0 for sets in false) / samples:.1%}"
        )


def planted(samples: int = 50) -> None:
    rng = np.random.default_rng(0)
    for name, (sets, random) in PLANTED.items():
        found = [SetRule().apply(*mixed(rng, sets, random)) for _ in range(samples)]
        extra = np.array([each.ids.max() for each in found]) - len(sets)
        within = np.mean([each.fewest <= len(sets) <= each.most for each in found])
        print(
            f"{name}: right in {np.mean(extra == 0):.0%}, too many in {np.mean(extra > 0):.0%}, "
            f"too few in {np.mean(extra < 0):.0%}; within the stated range in {within:.0%}"
        )


def thinned(samples: int = 20) -> None:
    kl5, others = DATA / "validation/kl5", sorted(DATA.glob("trace_maps/*.gpkg"))
    for path in (kl5 / "ortho.tif", kl5 / "reference.gpkg", *others):
        with tempfile.TemporaryDirectory() as folder:
            measure = api.map if path.suffix == ".tif" else api.analyse
            traces = stored(measure(path, Path(folder) / "result.gpkg"))
        counts, whole = list(map(len, less_a_tenth(traces, samples))), traces["set_id"].max()
        print(f"{path.name}: {whole} sets, and in {counts.count(whole)} of {samples} less a tenth")


if __name__ == "__main__":
    for part in (chance, planted, thinned)[: 3 if DATA.exists() else 2]:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
