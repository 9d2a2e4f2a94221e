from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.surfaces.stereo import pinholes
from fracture_mapper.surfaces.stereo.dense import densify
from tests.photos import Cliff, lens_of
from tests.slopes import flat

CLIFF = Cliff(width=3, height=2, scars=((1.6, 1.7),))
SIZE = (400, 300)


def cloud_of(dense):
    return map(np.vstack, zip(*dense.chunks(Progress(), ""), strict=True))


def taken(folder, places, cliff=CLIFF, rolls=(0, 0, 0), target=(1.5, 1)):
    return cliff.take(
        [
            cliff.camera(folder / f"{number}.jpg", lens_of(SIZE), place, target, roll)
            for number, (place, roll) in enumerate(zip(places, rolls, strict=False))
        ]
    )


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cliff")
    return densify(Progress(), CLIFF.photograph(folder, 3, 2, SIZE), folder / "work")


def test_the_points_lie_on_the_rock_and_cover_it_once(dense):
    xyz, _ = cloud_of(dense)
    assert dense.spacing == pytest.approx(4.6 / 400, rel=0.08)
    assert np.median(CLIFF.misfit(xyz)) < dense.spacing / 4
    assert np.quantile(CLIFF.misfit(xyz), 0.9) < dense.spacing
    assert np.mean(KDTree(xyz).query(dense.scene.points)[0] < 1.5 * dense.spacing) > 0.95
    assert len(xyz) == dense.count == pytest.approx(3 * 2 / dense.spacing**2, rel=0.2)
    assert dense.unmatched == []


def test_sky_and_water_give_nothing(dense):
    xyz, _ = cloud_of(dense)
    beyond = np.abs(xyz @ CLIFF.axes[:2].T - (1.5, 1)) - (1.5, 1)
    assert beyond[:, 1].max() < 15 * dense.spacing  # each is 100 px deep in the photos
    assert np.mean(beyond.max(axis=1) > 4 * dense.spacing) < 0.01


def test_exposures_are_evened(dense):
    def spread(greys):
        return np.ptp(greys) / np.mean(greys)

    photos = [
        np.median(np.array(Image.open(c.photo))[130:170, 180:220]) for c in dense.scene.cameras
    ]
    parts = [np.median(rgb) for _, rgb in dense.chunks(Progress(), "")]
    assert spread(photos) > 0.3 > 0.15 > spread(parts)


@pytest.mark.parametrize(
    ("places", "rolls"),
    [
        pytest.param([(1.2, 1, 3), (1.8, 1, 3)], (0, 0), id="only two"),
        pytest.param([(1.5, 0.5, 3), (1.5, 1, 3), (1.5, 1.5, 3)], (0, 0, 0), id="upward"),
        pytest.param([(1, 0.6, 3), (1.5, 1, 3), (2, 1.4, 3)], (0, 90, 200), id="turned"),
        pytest.param([(0, 1, 2.6), (1.5, 1, 3), (3, 1, 2.6)], (0, 0, 0), id="convergent"),
        pytest.param([(1.5, 1, 3.6), (1.5, 1, 2.8), (1.5, 1, 2.1)], (0, 0, 0), id="forward"),
    ],
)
def test_the_camera_may_move_any_way(tmp_path, places, rolls):
    dense = densify(Progress(), taken(tmp_path, places, rolls=rolls), tmp_path)
    xyz, _ = cloud_of(dense)
    assert np.median(CLIFF.misfit(xyz)) < (0.01 if places[0][2] > 3 else 0.003)
    assert np.mean(KDTree(xyz).query(dense.scene.points)[0] < 0.02) > 0.55


def test_a_slanting_plane_is_no_staircase(tmp_path):
    """Its errors do not repeat with each pixel of parallax."""
    wall = Cliff(joints={}, scars=(), relief=lambda x, y: 0.1 * x + flat(x, y), width=3, height=2)
    scene = taken(tmp_path, [(1.3, 1, 2.5), (1.7, 1, 2.5)], wall)
    x, _, depth = (next(cloud_of(densify(Progress(), scene, tmp_path))) @ wall.axes.T).T
    errors = [
        np.median((depth - 0.1 * x)[np.abs(x - at) < 0.02]) for at in np.arange(0.7, 2.3, 0.04)
    ]
    assert np.ptp(errors) < 0.08 * 2.35**2 / (400 * 0.4)


def test_large_photos_are_matched_smaller(tmp_path, monkeypatch):
    monkeypatch.setattr(pinholes, "MOST_PIXELS", 30_000)
    dense = densify(Progress(), taken(tmp_path, [(1, 1, 3), (1.5, 1, 3), (2, 1, 3)]), tmp_path)
    assert dense.spacing == pytest.approx(2 * dense.ground_pixel)
    assert np.median(CLIFF.misfit(dense.sample.points)) < 0.006


def test_a_cancelled_run_goes_on_where_it_was(tmp_path, dense):
    def cancel(fraction, label):
        if label == "Matching the photos" and fraction > 0.25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        densify(Progress(cancel), dense.scene, tmp_path)
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    assert any("matched" in file.name for file in kept)
    resumed = densify(Progress(), dense.scene, tmp_path)
    assert kept == {file: file.stat().st_mtime_ns for file in kept}
    np.testing.assert_array_equal(next(cloud_of(resumed)), next(cloud_of(dense)))


def test_a_photo_that_matches_nothing_is_named_and_none_at_all_is_an_error(tmp_path):
    scene = taken(tmp_path, [(1, 1, 3), (1.5, 1, 3), (2, 1, 3)])
    Image.new("RGB", SIZE).save(scene.cameras[2].photo)
    assert densify(Progress(), scene, tmp_path / "a").unmatched == [scene.cameras[2].photo]
    one_place = replace(scene, cameras=scene.cameras[:1] * 2, seen=scene.seen[:1] * 2)
    with pytest.raises(InputError, match="No surface could be matched"):
        densify(Progress(), one_place, tmp_path / "b")
