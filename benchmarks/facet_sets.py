"""How often the sets among exposed faces are found, and how often random faces make one.

python -m benchmarks.facet_sets
"""

import numpy as np

from fracture_mapper.analysis.facets.groups import group_faces
from tests.faces import SETS, crowd, loose_faces, scattered

RUNS = 40


def main() -> None:
    random = np.random.default_rng(0)
    print("Random faces that crowd round the slope's pole: runs with any set")
    for spread in (20, 25, 35, 50):
        found = {
            count: sum(
                bool(group_faces(loose_faces(random, crowd(random, count, spread))))
                for _ in range(RUNS)
            )
            for count in (15, 60, 300)
        }
        print(f"  standard deviation {spread}°, by number of faces: {found} of {RUNS}")
    print("Three sets, and a quarter of the faces random: runs with three sets")
    for spread in (2, 5, 8, 12):
        found = dict.fromkeys((5, 10, 20, 80), 0)
        for count in [*found] * RUNS:
            poles = [scattered(random, plane, count, spread) for plane in SETS]
            faces = loose_faces(random, np.vstack([*poles, crowd(random, count, 35)]))
            found[count] += len(group_faces(faces)) == len(SETS)
        print(f"  standard deviation {spread}°, by faces in a set: {found} of {RUNS}")


if __name__ == "__main__":
    main()
