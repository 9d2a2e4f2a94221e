import cv2
import numpy as np
import pytest
import rasterio
import shapely

from fracture_mapper import api
from fracture_mapper.analysis.aperture.profiles import Opening
from tests.apertures import analysed, enlarged, measured
from tests.networks import stored
from tests.relief import Ground, generated

SHADOW = Opening.MAY_BE_SHADOW
GREY = 0.3  # a slot this pale looks just like a shadow


@pytest.mark.parametrize(("angle", "sun"), [(10, 100), (75, 200), (140, 190)])
@pytest.mark.parametrize("times", [1, 3])
def test_under_a_low_sun_a_step_has_no_aperture_and_a_slot_keeps_its_own(angle, sun, times):
    rock = Ground(angle).boulders().slot(angle, -60, 8).step(angle, 40, 8)
    found = measured(*enlarged(rock.photograph(sun), rock.lines, times))
    assert found.median[0] == pytest.approx(8 * times, rel=0.1)
    assert found.status[1] == SHADOW
    assert np.isnan([found.median[1], found.maximum[1]]).all()


@pytest.mark.parametrize(("sun", "elevation"), [(180, 21), (185, 25)])
def test_a_very_low_sun_is_seen_though_boulders_are_dim_beside_their_shadows(sun, elevation):
    rock = Ground().boulders().step(105, 40, 8)
    assert measured(rock.photograph(sun, elevation, 0.15), rock.lines).status[0] == SHADOW


def test_a_pale_band_may_be_either_across_the_light_and_is_a_slot_along_it():
    rock = Ground().boulders().slot(30, 0, 8, dark=1)
    assert measured(rock.photograph(120), rock.lines).status[0] == SHADOW
    assert measured(rock.photograph(30), rock.lines).median[0] == pytest.approx(8, rel=0.1)


@pytest.mark.parametrize("paler", [1, 1.048])  # to one side, by hardly more than chance gives
def test_dark_lichen_is_no_sign_of_a_low_sun(paler):
    rock = Ground().slot(30, 0, 8, GREY)
    blots = cv2.GaussianBlur(rock.random.normal(size=rock.x.shape), (0, 0), 9)
    lichen = (blots > blots.std()) & (np.hypot(rock.x, rock.y) > 130)
    rock.albedo[lichen] *= GREY
    rock.albedo[np.roll(lichen, 4, axis=1) & ~lichen] *= paler
    assert measured(rock.photograph(), rock.lines).median[0] == pytest.approx(8, rel=0.1)


def test_joints_that_nobody_traced_are_no_sign_of_a_low_sun():
    rock = Ground().slot(30, 0, 8, GREY).slot(30, 70, 20, GREY).slot(100, 150, 12, GREY)
    assert measured(rock.photograph(), rock.lines[:1]).median[0] == pytest.approx(8, rel=0.1)


def test_a_shadow_along_part_of_a_slot_is_not_its_greatest_width():
    rock = Ground().boulders().slot(0, 0, 6)
    rock.height[(np.abs(rock.x) < 30) & (rock.y > -50) & (rock.y < -3)] += 14
    found = measured(rock.photograph(90), rock.lines)
    assert found.median[0] == pytest.approx(6, abs=0.5)
    assert found.maximum[0] < 9


@pytest.mark.parametrize("slope", [0, 1.2])
def test_a_dsm_shows_a_step_where_the_light_gives_no_sign(slope):
    rock = Ground().slot(20, -60, 8, GREY).step(20, 40, 8)
    picture = rock.photograph(110)
    assert measured(picture, rock.lines).status[1] == Opening.MEASURED
    found = measured(picture, rock.lines, rock.height + slope * rock.y)
    assert found.status.tolist() == [Opening.MEASURED, SHADOW]


@pytest.mark.parametrize(
    ("dsm", "status"),
    [
        (lambda rock: rock.height, Opening.MEASURED),
        (lambda rock: rock.height + 10 * (rock.y < 0), Opening.MEASURED),
        (lambda rock: 0.5 * rock.y, Opening.MEASURED),
        (lambda rock: 10.0 * (rock.y < 0), SHADOW),
        (lambda rock: rock.height * np.nan, SHADOW),
    ],
    ids=["trough", "trough at a step", "bridged and level", "step", "hole"],
)
def test_a_dsm_settles_a_band_that_may_be_either(dsm, status):
    rock = Ground().boulders().slot(0, 0, 10, dark=1)
    assert measured(rock.photograph(90), rock.lines, dsm(rock)).status[0] == status


@pytest.mark.parametrize("seed", [0, 3, 7])
def test_on_the_generators_relief_steps_have_no_width_and_a_dsm_gives_back_the_slots(seed):
    picture, heights, lines, widths = generated(seed, 25, 0.2)
    assert np.isnan(measured(picture, lines).median[2:]).all()
    found = measured(picture, lines, heights)
    assert np.isnan(found.median[2:]).all()
    assert found.median[:2] == pytest.approx(widths, rel=0.45)  # their worn lips count as opening


def test_analyse_uses_the_dsm_and_says_what_it_left_out(tmp_path):
    rock = Ground().slot(20, -60, 8, GREY).step(20, 40, 8)
    traces, warnings = analysed(tmp_path, rock.photograph(110), rock.lines, rock.height)
    assert traces[0]["aperture_mm"] == pytest.approx(40, rel=0.1)
    assert (traces[1]["aperture_mm"], traces[1]["aperture_class"]) == (None, None)
    assert "On 1 of the traces the dark band may be the shadow of a step" in warnings


def test_granite_dells_keeps_its_open_joints_and_loses_its_hairlines_and_shadows(shared):
    master = [(663, 1167), (840, 1270), (1079, 1358), (1451, 1542), (1735, 1734), (1885, 1858)]
    joints = [
        [*master, (2169, 2032), (2305, 2104)],
        [(924, 1496), (997, 1524), (1185, 1627)],
        [(1132, 2102), (1199, 2126), (1425, 2227), (1523, 2277)],
    ]
    hairlines = [
        [(1147, 2182), (1243, 2227)],
        [(1515, 2557), (1604, 2585)],
        [(818, 629), (767, 761), (748, 778), (736, 810), (706, 855)],
    ]
    block_shadow = [(1345, 1215), (1400, 1200), (1520, 1135), (1550, 1150), (1570, 1175)]
    with rasterio.open(shared / "data/unlabelled/granite_dells.tif") as image:
        picture = np.dstack(image.read([1, 2, 3]))
    found = measured(picture, [shapely.LineString(x) for x in (*joints, *hairlines, block_shadow)])
    assert found.median[:3] == pytest.approx([100, 16, 12], rel=0.2)
    assert (found.status[3:6] == Opening.BELOW_RESOLUTION).all()
    assert found.status[6] == SHADOW


def test_few_of_granite_dells_traces_are_wide_and_its_widest_is_the_gully(shared, tmp_path):
    result = api.map(shared / "data/unlabelled/granite_dells.tif", tmp_path / "dells.gpkg")
    traces = stored(result, "traces")
    assert np.mean(traces["aperture_mm"] >= 10) < 0.15
    assert traces["length_m"][traces["aperture_mm"] > 400].min() > 5


def test_a_dsm_with_no_slot_to_judge_and_a_tiny_image_are_no_trouble(tmp_path):
    rock = Ground().step(0, 0, 8)
    traces, warnings = analysed(tmp_path, rock.photograph(), rock.lines, rock.height)
    assert traces[0]["aperture_class"] is None
    assert "shadow" not in warnings
    scrap = Ground().slot(0, 0, 5).photograph()[220:260, :30]
    line = shapely.LineString([(0, 20), (30, 20)])
    assert measured(scrap, [line]).median[0] == pytest.approx(5, abs=0.5)
