from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter
from rasterio import Affine

from fracture_mapper import api
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.progress import Progress
from fracture_mapper.surfaces.mosaic import mosaic as mosaics
from fracture_mapper.surfaces.mosaic.facing import best_face
from fracture_mapper.surfaces.stereo import pinholes
from fracture_mapper.surfaces.stereo.dense import densify
from tests.files import write_raster
from tests.photos import CELL, Cliff, lens_of
from tests.slopes import LOCAL, flat, rough

SMALL = {"width": 3, "height": 2, "scars": ()}


def photographed(folder, cliff, size=(400, 300)):
    places = [(0.7, 0.7, 3), (1.5, 0.6, 3), (2.3, 0.7, 3), (1.1, 1.4, 3), (1.9, 1.4, 3)]
    return cliff.take(
        [
            cliff.camera(folder / f"{number}.jpg", lens_of(size), place, (0.75 + place[0] / 2, 1))
            for number, place in enumerate(places)
        ]
    )


@dataclass
class Made:
    """A mosaic's arrays, square to its cliff."""

    cliff: Cliff
    mosaic: mosaics.Mosaic
    heights: np.ndarray
    rgba: np.ndarray

    @classmethod
    def of(cls, cliff, dense, folder, **options):
        mosaic = mosaics.Mosaic.of(Progress(), dense, cliff.axes, folder, **options)
        heights = np.zeros((mosaic.rows, mosaic.columns))
        rgba = np.zeros((*np.multiply(heights.shape, mosaic.factor), 4), np.uint8)
        for window, block in mosaic.heights(Progress()):
            heights[window.toslices()] = block
        for window, block in mosaic.colours(Progress()):
            rgba[window.toslices()] = np.moveaxis(block, 0, -1)
        return cls(cliff, mosaic, heights, rgba)

    def centres(self, image):
        size, (left, top) = self.mosaic.cell * self.mosaic.rows / len(image), self.mosaic.corner
        rows, columns = np.indices(image.shape[:2], np.float32) + 0.5
        return np.float32(left + columns * size), np.float32(top - rows * size)

    def within(self, image, left, right, bottom=0.3, top=1.7):
        x, y = self.centres(image)
        return (x > left) & (x < right) & (y > bottom) & (y < top)

    @property
    def grey(self):
        return np.float32(self.rgba[..., 1])

    @property
    def truth(self):
        x, y = self.centres(self.rgba)
        return cv2.remap(self.cliff.colours[..., 1], x / CELL, y / CELL, cv2.INTER_LINEAR)

    def likeness(self, *box):
        """The correlation of its finest detail with the rock's own."""
        inside = self.within(self.rgba, *box) & (self.rgba[..., 3] > 0)
        details = [grey - cv2.GaussianBlur(grey, (0, 0), 2) for grey in (self.grey, self.truth)]
        return np.corrcoef([detail[inside] for detail in details])[0, 1]


def made(folder, cliff, scene=None):
    scene = scene or photographed(folder, cliff)
    return Made.of(cliff, densify(Progress(), scene, folder / "work"), folder)


@pytest.fixture(scope="module")
def jointed(tmp_path_factory):
    return made(tmp_path_factory.mktemp("jointed"), Cliff(**SMALL))


def test_heights_and_colours_are_where_the_rock_is(jointed):
    inside = jointed.within(jointed.heights, 0.4, 2.6)
    errors = (jointed.heights - rough(*jointed.centres(jointed.heights)))[inside]
    assert np.quantile(np.abs(errors), 0.95) < 0.005
    assert (jointed.rgba[jointed.within(jointed.rgba, 0.4, 2.6), 3] == 255).all()
    assert jointed.likeness(0.4, 2.6) > 0.95
    assert jointed.mosaic.cell / jointed.mosaic.factor == pytest.approx(3 / 400, rel=0.05)


def test_tiles_leave_no_mark(jointed, tmp_path, monkeypatch):
    monkeypatch.setattr(mosaics, "TILE", 128)
    tiled = Made.of(jointed.cliff, jointed.mosaic.dense, tmp_path)
    np.testing.assert_array_equal(tiled.heights, jointed.heights)
    assert np.quantile(np.abs(tiled.rgba - jointed.rgba.astype(int)), 0.999) <= 1


def test_coarse_pixels_keep_thin_joints_and_too_fine_ones_are_refused(jointed, tmp_path):
    coarse = Made.of(jointed.cliff, jointed.mosaic.dense, tmp_path, pixel_size=0.03)
    x, y = coarse.centres(coarse.rgba)
    truth = cv2.blur(jointed.cliff.colours[..., 1], (11, 11))
    truth, inside = cv2.remap(truth, x / CELL, y / CELL, 1), coarse.within(x, 0.4, 2.6)
    assert np.corrcoef(coarse.grey[inside], truth[inside])[0, 1] > 0.9
    with pytest.raises(OptionError, match="do not suit"):
        Made.of(jointed.cliff, jointed.mosaic.dense, tmp_path, pixel_size=0.001)


def test_seams_between_unlike_exposures_do_not_trace_as_joints(tmp_path):
    bare = made(tmp_path, Cliff(joints={}, **SMALL))
    assert np.ptp(bare.mosaic.dense.levels[:, 1]) > 0.3
    tone = np.log(cv2.blur(bare.grey + 1, (9, 9)) / cv2.blur(bare.truth + 1, (9, 9)))
    steps = cv2.morphologyEx(tone, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8))
    assert steps[bare.within(steps, 0.4, 2.6)].max() < 0.04
    pixel = bare.mosaic.cell / bare.mosaic.factor
    grid, options = Affine(pixel, 0, 0, 0, -pixel, 2), {"photometric": "rgb", "alpha": "yes"}
    image = write_raster(tmp_path / "bare.tif", bare.rgba, grid, LOCAL, **options)
    assert api.map(image, tmp_path / "bare.gpkg", cover="none")["trace_count"] == 0


def test_a_buttress_is_not_painted_on_the_rock_that_it_hides(tmp_path):
    def buttress(x, y):
        return np.interp(x, [1.08, 1.1, 1.9, 1.92], [0, 0.5, 0.5, 0]) + flat(x, y)

    cliff = Cliff(relief=buttress, **SMALL)
    cliff.colours[:, round(1.08 / CELL) : round(1.92 / CELL), 2] *= 0.3
    # The nearest photo, which would else be chosen, is the one that cannot see behind it.
    places = [(0.4, 1, 3.4), (0.9, 1, 3.4), (1.5, 1, 2.1), (2.1, 1, 3.4), (2.6, 1, 3.4)]
    lens = lens_of((400, 300))
    cameras = [cliff.camera(tmp_path / f"{p[0]}.jpg", lens, p, (1.5, 1)) for p in places]
    seen = made(tmp_path, cliff, cliff.take(cameras))
    beside = seen.within(seen.rgba, 0.9, 1.04) | seen.within(seen.rgba, 1.96, 2.1)
    red, _, blue, alpha = seen.rgba[beside].T.astype(int)
    assert np.mean(alpha > 0) > 0.9
    assert np.mean(red - blue > 60) < 0.002


def test_a_blank_is_a_hole_but_a_black_open_joint_stays_in_the_picture(tmp_path):
    cliff = Cliff(joints={}, **SMALL)
    cliff.colours[200:450, 200:450] = 255  # from 0.6 to 1.35 m, both ways
    cliff.colours[:, 650:710] = 0  # from 1.95 to 2.13 m
    seen = made(tmp_path, cliff)
    assert np.isnan(seen.heights[seen.within(seen.heights, 0.8, 1.15, 0.8, 1.15)]).all()
    assert not seen.rgba[seen.within(seen.rgba, 0.8, 1.15, 0.8, 1.15)].any()
    joint = seen.rgba[seen.within(seen.rgba, 1.98, 2.1)]
    assert (joint[:, 3] == 255).all()
    assert joint[:, :3].mean() < 10


def test_it_stays_sharp_with_a_shaken_photo_and_imperfect_cameras(tmp_path, jointed):
    scene = photographed(tmp_path, jointed.cliff)
    shaken = scene.cameras[1].photo
    Image.open(shaken).filter(ImageFilter.GaussianBlur(1.5)).save(shaken, quality=92)
    turns = np.random.default_rng(0).normal(0, 0.3 / 400, (5, 3))
    cameras = [
        replace(camera, rotation=cv2.Rodrigues(turn)[0] @ camera.rotation)
        for camera, turn in zip(scene.cameras, turns, strict=True)
    ]

    def contrast(seen):
        fine = np.abs(cv2.Laplacian(seen.grey, -1)) / (seen.grey + 1)
        return np.median(fine[seen.within(fine, 1.3, 1.7, 0.3, 0.8)])

    seen = made(tmp_path, jointed.cliff, replace(scene, cameras=tuple(cameras)))
    assert contrast(seen) > 0.85 * contrast(jointed)


def test_colours_have_the_detail_of_photos_that_were_matched_smaller(tmp_path, monkeypatch):
    monkeypatch.setattr(pinholes, "MOST_PIXELS", 400 * 300)
    cliff = Cliff(joints={}, **SMALL)
    seen = made(tmp_path, cliff, photographed(tmp_path, cliff, (800, 600)))
    assert seen.mosaic.cell / seen.mosaic.factor == pytest.approx(3 / 800, rel=0.05)
    assert seen.likeness(0.4, 2.6) > 0.9


@pytest.mark.parametrize(
    ("face", "expected"), [((10, 90), None), ((45, 250), (45, 250)), ((105, 20), (105, 20))]
)
def test_the_view_suits_the_slope(tmp_path, face, expected):
    cliff = Cliff(face, {}, relief=flat, **SMALL)
    progress, scene = Progress(), photographed(tmp_path, cliff, (200, 150))
    found = best_face(progress, densify(progress, scene, tmp_path))
    assert progress.warnings == []
    assert found == (expected and pytest.approx(expected, abs=0.5))


def test_the_far_background_is_left_out_and_said_to_be(tmp_path):
    def spur(x, y):
        return np.interp(x, [2, 2.02], [0, -5]) + flat(x, y)

    cliff = Cliff(joints={}, scars=(), relief=spur, width=5, height=3)
    places = [(x, 1.5, 2.2) for x in (1.3, 1.6, 1.9, 2.2)]
    cameras = [
        cliff.camera(tmp_path / f"{p[0]}.jpg", lens_of((400, 300)), p, p[:2]) for p in places
    ]
    progress, dense = Progress(), densify(Progress(), cliff.take(cameras), tmp_path)
    mosaic = mosaics.Mosaic.of(progress, dense, cliff.axes, tmp_path)
    assert min(np.nanmin(block) for _, block in mosaic.heights(progress)) > -4
    assert "too far from the cameras" in progress.warnings[0]
