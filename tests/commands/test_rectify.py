import itertools

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image

from fracture_mapper import api
from fracture_mapper.analysis.sets.directions import separation
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.geometry.poles import face_axes
from fracture_mapper.io.face_tags import recorded_face
from fracture_mapper.surfaces.perspective import rectangle
from tests.networks import stored

SIZE, PIXEL = (800, 600), 0.005  # of the photo, and of the face's picture, which is 4 by 3 m
CORNERS = np.array([(0.5, 0.5), (3.5, 0.5), (3.5, 2.5), (0.5, 2.5)])
SIX = np.vstack([CORNERS, [(2, 0.7), (1.2, 2.2)]])
JOINTS = np.array([[(0.6, 2.5), (1.9, 1.75)], [(2.6, 1.0), (3.3, 2.4)], [(0.6, 0.8), (2.2, 0.6)]])
RECTANGLE = {"width": 3, "height": 2}


def camera(yaw=30, pitch=8, roll=4, distance=5.5, focal=900):
    """The homography from metres on the face to columns and rows."""
    turn = np.diag([1, -1, -1]) @ cv2.Rodrigues(np.radians([pitch, yaw, roll]))[0]
    lens = np.array([[focal, 0, SIZE[0] / 2], [0, focal, SIZE[1] / 2], [0, 0, 1]])
    return lens @ np.column_stack([turn[:, :2], (0, 0, distance) - turn @ (2, 1.5, 0)])


def seen(points, view=None):
    return cv2.perspectiveTransform(points[None], camera() if view is None else view)[0]


def typed(pixels):
    return " ".join(f"{column:.2f},{row:.2f}" for column, row in pixels)


def table(folder, pixels, known, names="x,y"):
    path, rows = folder / "points.csv", np.column_stack([pixels, known])
    np.savetxt(path, rows, "%.4f", ",", header=f"Column,Row,{names}", comments="")
    return path


def read(summary):
    with rasterio.open(summary["output"]) as flat:
        return flat.read(), flat.transform


@pytest.fixture(scope="module")
def picture():
    rock = np.random.default_rng(0).normal(165, 14, (600, 800))
    for ends in (JOINTS * (1, -1) + (0, 3)) / PIXEL - 0.5:
        cv2.line(rock, *np.rint(16 * ends).astype(int).tolist(), 35, 3, shift=4)
    rock = np.dstack([cv2.GaussianBlur(rock, (0, 0), 0.8)] * 3) * (1.05, 1, 0.9)
    to_face = np.array([[PIXEL, 0, PIXEL / 2], [0, -PIXEL, 3 - PIXEL / 2], [0, 0, 1]])
    view = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) @ camera() @ to_face
    return cv2.warpPerspective(rock, view, SIZE, borderValue=(170, 165, 150)).astype(np.uint8)


@pytest.fixture
def photo(picture, tmp_path):
    Image.fromarray(picture).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def rectified(photo, **options):
    return api.rectify(photo, photo.with_name("flat.tif"), overwrite=True, **options)


def test_from_30_degrees_off_square_map_gives_back_rakes_and_lengths(photo, tmp_path):
    world = np.column_stack([SIX, np.zeros(6)]) @ face_axes(80, 250) + (500_000, 5_000_000, 90)
    points = table(tmp_path, seen(SIX).round(), world, "Easting,Northing,Elevation (m)")
    flat = rectified(photo, points=points, crs="EPSG:32633", margin=0.4)
    assert (flat["face_dip_deg"], flat["face_dip_direction_deg"]) == (80, 250)
    assert (flat["warnings"], recorded_face(flat["output"])) == ([], "80/250")
    assert flat["residual_m"] < 0.005
    result = api.map(flat["output"], tmp_path / "face.gpkg")
    traces = stored(result)
    assert result["surface"] == "face"
    for right, up in JOINTS[:, 1] - JOINTS[:, 0]:
        misses = separation(traces["pitch_deg"], np.degrees(np.arctan2(-up, right)))
        assert misses.min() < 1
        assert traces["length_m"][misses.argmin()] == pytest.approx(np.hypot(right, up), rel=0.02)


def test_a_rectangle_puts_the_joints_in_their_places_and_nodata_round_the_photo(photo):
    summary = rectified(photo, corners=typed(seen(CORNERS)[[2, 0, 1, 3]]), **RECTANGLE)
    bands, transform = read(summary)
    assert (summary["warnings"], summary["residual_m"]) == ([], None)
    for middle in JOINTS.mean(axis=1) - 0.5:
        column, row = map(int, ~transform @ tuple(middle))
        assert bands[1, row, column] < 80
    assert 0.6 < np.mean(bands[3] == 255) < 0.95
    assert not bands[:, bands[3] < 255].any()
    assert 0.004 < summary["pixel_size_m"] < 5.5 / 900


@pytest.mark.parametrize("view", [camera(), camera(-50, 20, -15), camera(0, -55, 10)])
def test_corners_may_come_in_any_order(view):
    for order in map(list, itertools.permutations(range(4))):
        found = rectangle(seen(CORNERS, view)[order] * (1, -1), 3, 2)
        assert found == pytest.approx(CORNERS[order] - 0.5)


@pytest.mark.parametrize(
    ("orientation", "store"),
    [(2, np.fliplr), (3, lambda a: np.rot90(a, 2)), (6, np.rot90), (8, lambda a: np.rot90(a, -1))],
)
@pytest.mark.parametrize("name", ["t.jpg", "t.tif", "t.png"])
def test_a_phones_rotation_tag_changes_nothing(photo, picture, orientation, store, name):
    options = {"corners": typed(seen(CORNERS)), "pixel_size": 0.01, **RECTANGLE}
    plain, exif, turned = read(rectified(photo, **options))[0], Image.Exif(), photo.with_name(name)
    exif[274] = orientation
    Image.fromarray(store(picture)).save(
        turned, exif=exif, **{"quality": 98} if "jpg" in name else {}
    )
    assert np.abs(read(rectified(turned, **options))[0].astype(int) - plain).mean() < 1


@pytest.mark.parametrize(("signs", "words"), [((-1, 1), "x runs to the left"), ((1, -1), "y runs")])
def test_mirrored_positions_do_not_mirror_the_face(photo, tmp_path, signs, words):
    plain = read(rectified(photo, points=table(tmp_path, seen(SIX), SIX)))[0]
    summary = rectified(photo, points=table(tmp_path, seen(SIX), SIX * signs))
    assert words in summary["warnings"][0]
    assert np.array_equal(read(summary)[0], plain)


def test_the_horizon_and_far_ground_are_left_out(photo):
    view = camera(65, 0, 0, 3.5, 400)
    bands, transform = read(rectified(photo, corners=typed(seen(CORNERS, view)), **RECTANGLE))
    rows, columns = np.nonzero(bands[3])
    distances = view[2] @ [*np.add(transform @ (columns, rows), 0.5), np.ones(len(rows))]
    assert 0 < distances.min() < distances.max() == pytest.approx(2 * (3.5 + 1.36), rel=0.01)


@pytest.mark.parametrize("size", [0.025, 0.07])
def test_coarse_pixels_average_fine_stripes(tmp_path, size):
    stripes = np.tile(np.array([60, 200], np.uint8), (600, 400))
    Image.fromarray(stripes).save(photo := tmp_path / "stripes.png")
    options = {"corners": typed(seen(CORNERS)), "pixel_size": size, "margin": 0.1, **RECTANGLE}
    bands = read(rectified(photo, **options))[0]
    assert bands[0][bands[3] > 0].std() < 12  # one sample for each pixel would give 50


@pytest.mark.parametrize(
    ("pixels", "known", "words"),
    [
        (seen(SIX), SIX + np.eye(6, 2, -4) * 0.1, "misfit by up to"),
        (seen(CORNERS), CORNERS * (2 / 3, 3 / 2), "stretched by"),
        (seen(CORNERS), CORNERS[:, ::-1], "image was turned"),
        (seen(CORNERS / 5 + 1.5), CORNERS / 5, "a pixel out"),
        (seen(SIX), np.column_stack([SIX[:, 0], np.eye(6)[4] / 5, SIX[:, 1]]), "off one plane"),
        (seen(SIX), np.column_stack([SIX, SIX @ (0.02, 0.05)]), "leave out z"),
        (seen(SIX), (SIX @ face_axes(75, 200)[:2])[:, [1, 0, 2]], "overhangs by 15°"),
        (seen(SIX), SIX * 100, "in metres"),
    ],
)
def test_doubtful_points_get_a_warning(photo, tmp_path, pixels, known, words):
    points = table(tmp_path, pixels, known, "x,y,z"[: 2 * known.shape[1] - 1])
    assert words in " ".join(rectified(photo, points=points)["warnings"])


@pytest.mark.parametrize(("crs", "words"), [("EPSG:32633", "far outside"), (None, "northings")])
def test_a_survey_with_north_first_is_refused(photo, tmp_path, crs, words):
    world = SIX @ face_axes(90, 250)[:2] + (500_000, 5_000_000, 90)
    points = table(tmp_path, seen(SIX), world[:, [1, 0, 2]], "x,y,z")
    with pytest.raises(InputError, match=words):
        rectified(photo, points=points, crs=crs)


IN_LINE = np.array([(0.5, 1), (1.5, 1.01), (2.5, 0.99), (3.5, 1)])


@pytest.mark.parametrize(
    ("pixels", "known", "words"),
    [
        (seen(IN_LINE), IN_LINE, "nearly in line"),
        (seen(CORNERS)[[0, 1, 2, 2]], CORNERS[[0, 1, 2, 2]], "nearly in line"),
        (seen(CORNERS), np.zeros((4, 2)), "nearly in line"),
        (seen(CORNERS), CORNERS[[1, 0, 2, 3]], "mixed up"),
        (seen(SIX), SIX + np.eye(6, 2, -4), "misfit"),
        (seen(SIX), (SIX @ face_axes(90, 200)[:2] + (500_000, 0, 90))[:, ::2], "y a height"),
        (seen(CORNERS[:3]), CORNERS[:3], "has 3 points"),
        (np.empty((0, 2)), np.empty((0, 2)), "has 0 points"),
        (2 * seen(CORNERS), CORNERS, "not on the photo"),
        (seen(CORNERS), CORNERS * np.nan, "lacks a number"),
    ],
)
def test_useless_points_are_refused(photo, tmp_path, pixels, known, words):
    with pytest.raises(InputError, match=words):
        rectified(photo, points=table(tmp_path, pixels, known))
    assert not photo.with_name("flat.tif").exists()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"corners": typed(seen(CORNERS)), "width": 3},
        {"corners": "1,2 3,4", **RECTANGLE},
        {"corners": typed(seen(CORNERS)), "pixel_size": 0.0001, **RECTANGLE},
    ],
)
def test_bad_options_are_refused(photo, options):
    with pytest.raises(OptionError):
        rectified(photo, **options)
