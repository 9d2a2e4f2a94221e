import numpy as np
import pytest

from fracture_mapper.geometry.poles import angle_between
from fracture_mapper.surfaces.facets.planes import fit_planes


def test_planes_agree_with_a_singular_value_decomposition_and_with_their_parts():
    rng = np.random.default_rng(0)
    turns = np.linalg.qr(rng.normal(size=(200, 3, 3)))[0]
    turns[:3] = [np.roll(np.eye(3), shift, axis=0) for shift in range(3)]
    spreads = 10 ** rng.uniform((-4, -1, 0), (-2, 0, 1), (200, 1, 3))
    points = rng.normal(size=(200, 40, 3)) * spreads @ turns + rng.normal(0, 50, (200, 1, 3))
    _, sizes, axes = np.linalg.svd(points - points.mean(axis=1, keepdims=True))
    halves = fit_planes(np.arange(8000) // 20, points.reshape(-1, 3), np.ones(8000))
    planes = halves.joined(np.arange(400) // 2)
    assert angle_between(planes.normals, axes[:, 2]).max() < 0.001
    assert planes.spreads == pytest.approx(sizes[:, ::-1] / np.sqrt(40), rel=0.01)
