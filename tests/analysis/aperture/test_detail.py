import cv2
import numpy as np
import pytest
import shapely

from fracture_mapper.analysis.aperture.profiles import Opening
from tests.apertures import agrees, analysed, enlarged, kl5, measured
from tests.relief import SIDE, Ground
from tests.slots import axis, photograph, slot

UNRESOLVED = Opening.BELOW_RESOLUTION


def jointed(angle=25):
    return Ground().slot(angle, -80, 1.3).slot(angle, 0, 4).slot(angle, 80, 14)


def test_a_sharp_photo_resolves_two_pixels():
    rock = jointed()
    found = measured(rock.photograph(), rock.lines)
    assert (found.limit == 2).all()
    assert found.median == pytest.approx([np.nan, 4, 14], abs=0.4, nan_ok=True)


@pytest.mark.parametrize("times", [2, 3, 4.5])
def test_an_enlargement_is_found_without_being_told(times):
    rock = jointed()
    found = measured(*enlarged(rock.photograph(), rock.lines, times))
    assert found.status[0] == UNRESOLVED
    assert found.median[1:] / times == pytest.approx([4, 14], rel=0.1)
    assert found.limit / times == pytest.approx(2.4, rel=0.35)


@pytest.mark.parametrize(("blur", "noise"), [(2, 0), (3, 0), (3, 3)])
def test_blur_does_not_make_a_hairline_wide(blur, noise):
    rock = Ground().slot(25, -80, 2).slot(25, 80, 20)
    found = measured(rock.photograph(blur=blur, noise=noise), rock.lines)
    assert found.status[0] == UNRESOLVED
    assert found.median[1] == pytest.approx(20, rel=0.1)


def test_each_part_of_a_mosaic_has_its_own_resolution():
    rock = Ground()
    for offset in range(-200, 201, 40):
        rock.slot(0, offset, 3)
    picture = np.hstack([rock.photograph(), rock.photograph(blur=2.2, noise=0)])
    lines = [*rock.lines, *shapely.transform(rock.lines, lambda points: np.add(points, (SIDE, 0)))]
    found = measured(picture, lines)
    assert found.median[:11] == pytest.approx(3, abs=0.4)
    assert (found.status[11:] == UNRESOLVED).all()


def test_smooth_rock_is_not_taken_for_blur():
    mottle = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(240, 240)), (0, 0), 3)
    picture = photograph(slot(3, 30), blur=0.4, noise=0) * np.exp(0.6 * mottle)
    assert measured(picture.astype(np.uint8), [axis(30)]).median[0] == pytest.approx(3, abs=0.3)


def test_analyse_says_how_wide_an_unresolved_trace_may_be(tmp_path):
    rock = jointed()
    traces, warnings = analysed(tmp_path, *enlarged(rock.photograph(), rock.lines, 3))
    assert traces[0]["aperture_class"] == "below resolution"
    assert [row["aperture_mm"] for row in traces[1:]] == pytest.approx([60, 210], rel=0.1)
    assert "blurrier than its 5 mm pixels" in warnings


@pytest.mark.parametrize(
    ("resampling", "known"), [(cv2.INTER_CUBIC, 1), (cv2.INTER_CUBIC, 3), (cv2.INTER_NEAREST, 3)]
)
def test_kl5_enlarged_three_times_keeps_its_apertures(shared, resampling, known):
    picture, lines = kl5()
    large = measured(*enlarged(picture, lines, 3, resampling), working_pixel=known)
    assert agrees(measured(picture, lines), large, 3) >= 0.9
