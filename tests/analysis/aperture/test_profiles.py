import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from fracture_mapper.analysis.aperture import profiles
from fracture_mapper.analysis.aperture.profiles import Opening
from tests.slots import SIDE, axis, measure, photograph, slot

angles = st.floats(0, 180)
offsets = st.floats(-1.5, 1.5)
cameras = st.fixed_dictionaries(
    {"blur": st.floats(0.4, 1.3), "noise": st.floats(1, 8), "contrast": st.floats(0.6, 0.9)}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("aperture")


@settings(max_examples=80)
@given(st.floats(2.5, 5) | st.floats(5, 40), angles, offsets, cameras)
def test_slots_measure_within_half_a_pixel_or_a_tenth(folder, width, angle, offset, camera):
    found = measure(folder, photograph(slot(width, angle, offset), **camera), [axis(angle)])
    assert found.median[0] == pytest.approx(width, abs=0.5, rel=0.1)
    assert found.median[0] <= found.maximum[0] < 1.1 * width + 0.7


@given(angles, offsets, cameras)
def test_a_one_pixel_slot_is_below_resolution(folder, angle, offset, camera):
    found = measure(folder, photograph(slot(1, angle, offset), **camera), [axis(angle)])
    assert found.status[0] == Opening.BELOW_RESOLUTION
    assert np.isnan([found.median[0], found.maximum[0]]).all()


@pytest.mark.parametrize(
    "cover",
    [
        slot(200, 30, 100),
        np.zeros((SIDE, SIDE)),
        -0.25 * slot(6, 30),
        slot(5, 30, 14),
        0.3 * slot(20, 30),
    ],
    ids=["shadow edge", "plain rock", "pale vein", "a slot off the line", "stain"],
)
def test_no_slot_gives_no_number(folder, cover):
    found = measure(folder, photograph(cover), [axis(30)])
    assert found.status[0] == Opening.NO_SLOT
    assert np.isnan(found.median[0])


def test_a_slot_with_shadow_on_one_side_keeps_its_width(folder):
    cover = np.maximum(slot(6, 30), 0.5 * slot(200, 30, 100))
    assert measure(folder, photograph(cover), [axis(30)]).median[0] == pytest.approx(6, abs=0.5)


def test_the_maximum_is_the_widest_stretch(folder):
    cover = slot(lambda along: np.where(np.abs(along - 30) < 20, 12, 5), 70)
    found = measure(folder, photograph(cover), [axis(70)])
    assert (found.median[0], found.maximum[0]) == pytest.approx((5, 12), abs=0.6)


@pytest.mark.parametrize("between", [15, 40, 90])
def test_a_junction_does_not_widen_a_slot(folder, between):
    cover = np.maximum(slot(4, 10), slot(9, 10 + between))
    found = measure(folder, photograph(cover), [axis(10, 0, 110), axis(10 + between, 0, 110)])
    assert found.median == pytest.approx([4, 9], abs=0.5)
    assert found.maximum == pytest.approx([4, 9], abs=0.8)


def test_close_neighbours_are_measured_apart(folder):
    cover = slot(3, 20, -5) + slot(5, 20, 6)
    found = measure(folder, photograph(cover), [axis(20, -5), axis(20, 6)])
    assert found.median == pytest.approx([3, 5], abs=0.5)


@settings(max_examples=10)
@given(angles, st.integers(16, 200))
def test_block_size_drawing_direction_and_vertices_change_nothing(folder, angle, side):
    pixels = photograph(slot(lambda along: 7 + along / 40, angle))
    redrawn = shapely.segmentize(axis(angle).reverse(), 7)
    first, second = (
        measure(folder, pixels, [axis(angle)]),
        measure(folder, pixels, [redrawn], side=side),
    )
    assert second.median == pytest.approx(first.median, abs=0.02)
    assert second.maximum == pytest.approx(first.maximum, abs=0.02)


def test_oblong_ground_pixels_are_measured_across_the_trace_on_the_ground(folder):
    oblong = np.diag([0.01, 0.02])
    for angle, metres_per_pixel in ((0, 0.02), (90, 0.01), (45, 0.02 / np.sqrt(2.5))):
        found = measure(folder, photograph(slot(10, angle)), [axis(angle)], to_ground=oblong)
        assert found.median[0] == pytest.approx(10 * metres_per_pixel, rel=0.02)


def test_only_the_parts_on_valid_imagery_count(folder):
    pixels = photograph(slot(6, 0))
    pixels[:, :170] = 0
    lines = [axis(0, 0, 5000), axis(0, 0, 30), axis(0, 1000), None, shapely.LineString()]
    found = measure(folder, pixels, lines, nodata=0)
    assert found.median[0] == pytest.approx(6, abs=0.5)
    assert (found.status[1:] == Opening.NO_SLOT).all()


def enlarged(pixels, line, times):
    return cv2.resize(pixels, None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC), [
        shapely.transform(line, lambda points: points * times)
    ]


@pytest.mark.parametrize("times", [2, 3, 4])
def test_an_enlarged_image_measures_as_its_original(folder, times):
    wide, hairline = (
        measure(
            folder, *enlarged(photograph(slot(width, 20)), axis(20), times), working_pixel=times
        )
        for width in (4, 1)
    )
    assert wide.median[0] == pytest.approx(4 * times, rel=0.1)
    assert hairline.status[0] == Opening.BELOW_RESOLUTION


@pytest.mark.parametrize("width", [50, 70, 100, 200, 400])
def test_a_wide_joint_is_measured_though_its_line_is_off_the_middle(folder, width):
    line = axis(35, width / 80, 100)
    found = measure(folder, *enlarged(photograph(slot(width / 8, 35), blur=0.3), line, 8))
    assert found.median[0] == pytest.approx(width, rel=0.05)


def test_a_wide_shadow_or_stain_is_not_the_aperture_of_a_line_beside_it_or_in_it(folder):
    shadow = photograph(slot(25, 35, 12.5), blur=0.3)
    assert measure(folder, *enlarged(shadow, axis(35), 4)).status[0] == Opening.NO_SLOT
    stained = photograph(np.maximum(0.55 * slot(25, 35), slot(3, 35)), blur=0.3, contrast=0.9)
    assert measure(folder, *enlarged(stained, axis(35), 4)).median[0] == pytest.approx(12, rel=0.2)


def test_no_lines_give_no_apertures(folder):
    assert measure(folder, photograph(slot(6, 0)), []).median.shape == (0,)


def test_a_site_measured_in_districts_gives_what_it_does_whole(folder, monkeypatch):
    places = [(0, -50, 4), (0, 40, 7), (90, -40, 12), (90, 45, 5)]
    pixels = photograph(np.max([slot(width, *place) for *place, width in places], axis=0))
    lines = [None, *(axis(angle, offset) for angle, offset, _ in places)]
    whole = measure(folder, pixels, lines)
    monkeypatch.setattr(profiles, "_DISTRICT_PX", 200)
    parted = measure(folder, pixels, lines)
    assert whole.median[1:] == pytest.approx([4, 7, 12, 5], abs=0.5)
    for name, values in vars(whole).items():
        assert getattr(parted, name) == pytest.approx(values, nan_ok=True)


@pytest.mark.parametrize("width", [14, 36])
def test_a_hollow_on_a_tight_joint_is_not_its_opening(folder, width):
    middle, cover = SIDE // 2, np.zeros((SIDE, SIDE))
    cover[middle - width // 2 : middle + width // 2, middle - width : middle + width] = 1
    line = shapely.LineString([(middle - 1.7 * width, middle), (middle + 1.7 * width, middle)])
    assert measure(folder, photograph(cover), [line]).status[0] == Opening.MAY_BE_SHADOW


@pytest.mark.parametrize("width", [8, 15, 30])
def test_an_open_joint_between_two_others_keeps_its_width(folder, width):
    middle, reach, cover = SIDE // 2, round(1.8 * width), np.zeros((SIDE, SIDE))
    sides, start = (middle - reach, middle + reach), width // 2
    cover[middle - start : middle - start + width, slice(*sides)] = 1
    for x in sides:
        cover[:, x - start : x - start + width] = 1
    lines = [[(x, middle) for x in sides], *([(x, 20), (x, SIDE - 20)] for x in sides)]
    found = measure(folder, photograph(cover), list(map(shapely.LineString, lines)))
    assert found.median == pytest.approx([width] * 3, rel=0.1)
