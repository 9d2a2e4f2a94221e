from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from fracture_mapper.surfaces.cameras.scene import Camera, Lens, PhotoScene

LENS = Lens(800, 600, 700.0, (402.0, 297.0), (-0.12, 0.05, 0.002, -0.001, 0.01))
CAMERA = Camera(Path("a.jpg"), LENS, Rotation.random(rng=1).as_matrix(), np.array([3.0, -2, 5]))
LOCAL = np.random.default_rng(0).uniform([-4, -3, 8], [4, 3, 12], (50, 3))
POINTS = LOCAL @ CAMERA.rotation + CAMERA.position


def test_points_fall_where_opencv_puts_them():
    still = np.zeros(3)
    expected = cv2.projectPoints(LOCAL, still, still, LENS.matrix, np.array(LENS.distortion))[0]
    np.testing.assert_allclose(CAMERA.pixels(POINTS), expected[:, 0], atol=1e-8)


def test_rays_lead_back_to_the_points():
    found = CAMERA.position + CAMERA.rays(CAMERA.pixels(POINTS)) * LOCAL[:, 2:]
    np.testing.assert_allclose(found, POINTS, atol=1e-6)


def test_a_resized_photo_keeps_its_edges():
    half = LENS.resized(400, 300).pixels(LOCAL)
    np.testing.assert_allclose(2 * (half + 0.5), LENS.pixels(LOCAL) + 0.5)


def test_a_moved_scene_looks_the_same():
    scene = PhotoScene((CAMERA,), POINTS, (np.arange(50),))
    moved = scene.moved(2.5, Rotation.random(rng=2).as_matrix(), np.array([1.0, 2, 3]))
    np.testing.assert_allclose(moved.cameras[0].pixels(moved.points), CAMERA.pixels(POINTS))
