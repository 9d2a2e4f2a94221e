from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from fracture_mapper.core.progress import Progress
from fracture_mapper.io.clouds import Cloud
from fracture_mapper.surfaces.cloud_sample import CloudSample
from fracture_mapper.surfaces.unrolling import fit_sweep
from tests.slopes import SITE
from tests.tunnels import Bend, Horseshoe


@dataclass(frozen=True)
class Square(Horseshoe):
    height: float = 12.0

    def section(self, v):
        right, up = np.clip(v - 6, -2, 2), np.minimum(np.minimum(v, 12 - v), 4)
        return right, up, -np.sign(right) * (up < 4), -1.0 * (up == 4)


@dataclass(frozen=True)
class Bore(Horseshoe):
    height: float = 4 * np.pi

    def section(self, v):
        return -2 * np.sin(v / 2), -2 * np.cos(v / 2), np.sin(v / 2), np.cos(v / 2)


def heading(rock):
    right, up = np.random.default_rng(2).random((2, 2000))
    return rock.beside(np.full(2000, rock.length), 3 * right - 1.5, 2.8 * up)


SHORT = replace(Horseshoe(), length=4.0)


@pytest.mark.parametrize(
    ("rock", "other", "vertices", "aside", "wall"),
    [
        (replace(Horseshoe(), radius=80.0, length=150.0), None, 30, 0.0, "tunnel"),
        (replace(Horseshoe(), radius=1e5), None, 2, 1.7, "tunnel"),
        (SHORT, heading(SHORT), 2, 0.0, "tunnel"),
        (Square(), Square().floor(2000), 5, 0.0, "tunnel"),
        (Bore(), None, 5, 0.0, "tunnel"),
        (replace(Bend(), length=50.0), None, 9, -2.7, "left"),
        (replace(Bend(), radius=-12.0, length=60.0), None, 14, 0.0, "left"),
    ],
    ids=["long", "line by a wall", "heading", "square", "bore", "spur", "pit"],
)
def test_the_sweep_lies_on_the_rock_and_gives_its_points_back(rock, other, vertices, aside, wall):
    own = rock.cloud(8000)[0] - SITE
    points = own if other is None else np.vstack([own, other - SITE])
    cloud = Cloud(Path("rock.laz"), len(points), None, lambda: iter(()))
    sample = CloudSample(cloud, len(points), SITE, np.eye(3), points, 0, np.empty(0))
    chainage = np.linspace(-1, rock.length + 1, vertices)
    line = (rock.beside(chainage, aside, 0 * chainage) - SITE)[:, :2]
    fitted = fit_sweep(Progress(), sample, line, 0, None)
    unrolled = fitted.sweep.unroll(own)
    seen = np.isfinite(unrolled).all(axis=1)
    assert fitted.wall == wall
    assert seen.mean() > (0.75 if isinstance(rock, Bore) else 0.97)
    assert np.quantile(np.abs(unrolled[seen, 2]), 0.95) < 0.4
    np.testing.assert_allclose(fitted.sweep.place(unrolled[seen]), own[seen], atol=1e-3)
