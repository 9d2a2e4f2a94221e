import laspy
import numpy as np
import pytest
import rasterio
import shapely
from scipy import ndimage
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial.transform import Rotation

from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.frame import FACE, Frame
from fracture_mapper.geometry.poles import angle_between, fisher
from fracture_mapper.geometry.sweep import Spline, Sweep
from fracture_mapper.io.heights import Heights
from fracture_mapper.surfaces.facets import cells, dsm, facets_of_dsm, facets_of_points
from tests.blocky import Blocky, loose_blocks, rough_cut
from tests.slopes import SITE, Slope, pole

ROCK = Blocky(width=5, height=4)
WALL = Slope(face=(50, 200)).axes


def found_in(points):
    return facets_of_points(Progress(), np.array_split(points, 3))


def found_in_dsm(folder, slope, z, cell, rock=None):
    with rasterio.open(slope.write_dsm(folder / "dsm.tif", z, cell)) as dataset:
        heights = Heights(Progress(), dataset, Frame(None, tuple(slope.corner)), "m")
        return facets_of_dsm(Progress(), heights, rock)


def assert_sets(poles, within, rock=ROCK, least=5):
    off = angle_between(poles[:, None], rock.poles)
    assert off.min(axis=1).max() < within
    assert np.bincount(off.argmin(axis=1), minlength=3).min() >= least


def set_areas(found):
    return np.bincount(angle_between(found.poles[:, None], ROCK.poles).argmin(axis=1), found.areas)


def wall(relief, count=15_000, noise=0.003):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 6, (2, count))
    return np.column_stack([x, y, relief(x, y) + rng.normal(0, noise, count)]) @ WALL


@pytest.fixture(scope="module")
def plain():
    return found_in(ROCK.cloud(30_000))


def test_each_face_lies_on_a_joint_and_together_they_cover_the_rock(plain):
    assert_sets(plain.poles, 0.3)
    member = angle_between(plain.poles[:, None], ROCK.poles).argmin(axis=1)
    for outline, of in zip(plain.outlines, member, strict=True):
        along = (shapely.get_coordinates(outline, include_z=True) - SITE) @ ROCK.poles[of]
        assert np.abs(along - ROCK.levels[of][:, None]).max(axis=1).min() < 0.005
    assert plain.areas.sum() == pytest.approx(ROCK.area, rel=0.05)
    assert plain.surface_area == pytest.approx(ROCK.area, rel=0.07)
    assert plain.misfits == pytest.approx(0.003, rel=0.2)
    assert plain.noise == pytest.approx(0.003, rel=0.25)
    assert angle_between(plain.slope, pole(*ROCK.face)) < 3


def test_a_slab_has_its_size_and_its_hole():
    def relief(x, y):
        return 0.3 * (abs(x - 3) < 2) * (abs(y - 3) < 1.5) + 0.3 * (np.hypot(x - 3, y - 3) < 0.5)

    found = found_in(wall(relief, 30_000))
    slab = np.abs(found.centres @ WALL[2] - 0.3).argmin()
    assert found.areas[slab] == pytest.approx(12 - np.pi / 4, rel=0.03)
    assert (found.lengths[slab], found.widths[slab]) == pytest.approx((5, 3), rel=0.03)
    assert len(found.outlines[slab].interiors) == 1


def test_bushes_and_fallen_blocks_are_left_out():
    assert_sets(found_in(ROCK.cloud(40_000, bushes=4)).poles, 1)
    found = found_in(ROCK.cloud(40_000, rubble=25))
    is_joint = angle_between(found.poles[:, None], ROCK.poles).min(axis=1) < 1
    assert found.areas[is_joint].sum() > 0.85 * ROCK.area
    assert np.count_nonzero(~is_joint) <= 3  # of some eighty faces of loose blocks


def test_soil_at_the_foot_is_left_out():
    rng, rock = np.random.default_rng(0), ROCK.cloud(25_000) - SITE
    x, y = rng.uniform((0, -3), (5, 1.5), (12_000, 2)).T
    soil = np.column_stack([x, y, 0.6 + 0.25 * y + rng.normal(0, 0.005, len(x))])
    shown = rock[rock[:, 2] > 0.6 + 0.25 * rock[:, 1]], soil[soil @ pole(*ROCK.face) > -0.2]
    assert_sets(found_in(np.vstack(shown)).poles, 1, least=2)


def test_wavy_joints_are_whole_and_their_poles_are_doubted_as_they_should_be():
    rock = Blocky(width=4, height=3, waviness=0.012)
    found = found_in(rock.cloud(50_000, noise=0.001))
    whole = len(found_in(Blocky(width=4, height=3).cloud(10_000)))
    assert whole - 3 <= len(found) <= whole + 3
    assert found.areas.sum() > 0.9 * rock.area
    off = angle_between(found.poles[:, None], rock.poles).min(axis=1)
    assert np.mean(off < found.pole_errors) > 0.8
    assert np.median(found.pole_errors) < 5 * np.median(off)


def test_noise_as_large_as_the_spacing_of_the_points_is_averaged_away():
    assert_sets(found_in(ROCK.cloud(150_000, noise=0.015)).poles, 1.5)


def test_density_may_fall_fiftyfold_across_a_scan():
    points = ROCK.cloud(400_000)
    far = (points[:, 0] - SITE[0]).clip(0)
    found = found_in(points[np.random.default_rng(0).random(len(far)) < (1 + far) ** -2.2])
    assert_sets(found.poles, 1)
    assert found.areas.sum() == pytest.approx(ROCK.area, rel=0.15)


@pytest.mark.parametrize(
    ("change", "scale"),
    [
        (lambda points: np.repeat(points, 3, axis=0), 1),
        (lambda points: np.vstack([np.zeros((50, 3)), points, SITE + 3000]), 1),
        (lambda points: (points - SITE) * 40, 40),
        (lambda points: (points - SITE) / 100, 0.01),
        (lambda points: points[np.argsort(points[:, 0])], 1),
    ],
    ids=["repeated", "strays", "mountain", "hand specimen", "sorted"],
)
def test_the_same_rock_gives_the_same_faces(plain, change, scale):
    found = found_in(change(ROCK.cloud(30_000)))
    assert_sets(found.poles, 0.3)
    assert set_areas(found) / scale**2 == pytest.approx(set_areas(plain), rel=0.03)


def test_a_cloud_too_large_to_hold_is_thinned_evenly(plain, monkeypatch):
    monkeypatch.setattr(cells, "_MOST_HELD", 30_000)
    points = ROCK.cloud(100_000)
    found = facets_of_points(Progress(), np.array_split(points[np.argsort(points[:, 0])], 20))
    assert found.counts.sum() <= 30_000
    assert set_areas(found) == pytest.approx(set_areas(plain), rel=0.05)
    density = found.counts / found.areas
    assert density.max() < 1.3 * density.min()


def test_joints_square_to_the_axes_with_no_noise_at_all():
    rock = Blocky((((0, 0), 0.5), ((90, 90), 0.7), ((90, 180), 0.6)), (55, 215), 5, 4)
    assert_sets(found_in(rock.cloud(20_000, noise=0)).poles, 0.3, rock)


@pytest.mark.parametrize("step", [0.04, 1.0])
def test_slabs_parallel_to_the_slope_are_joints_though_no_riser_is_seen(step):
    found = found_in(wall(lambda x, y: step * (y // 1 % 2)))
    assert found.areas == pytest.approx([6] * 6, rel=0.06)
    assert angle_between(found.poles, WALL[2]).max() < 0.1


def test_the_two_faces_of_a_wedge_need_no_set():
    found = found_in(wall(lambda x, y: np.minimum(abs(x - 3), 1.0)))
    assert np.count_nonzero(np.abs(angle_between(found.poles, WALL[2]) - 45) < 0.2) == 2


def test_widely_scattered_sets_are_not_taken_for_rubble():
    rng, faces = np.random.default_rng(0), []
    for n in range(45):
        normal = ROCK.poles[n % 3] + rng.normal(0, 25**-0.5, 3)
        turn = Rotation.align_vectors([normal], [(0, 0, 1)])[0]
        square = rng.uniform(-0.5, 0.5, (400, 3)) * (1, 1, 0.01)
        faces.append(turn.apply(square) + np.array([n % 7 * 1.6, n // 7, n // 7 * 1.4]))
    assert len(found_in(np.vstack(faces))) >= 40


def rolled(points, radius=2):
    angle, out = points[:, 0] / radius - 0.4, radius + points[:, 2]
    return np.column_stack([out * np.cos(angle), points[:, 1], out * np.sin(angle)])


def boulder():
    ways = np.random.default_rng(0).normal(size=(15_000, 3))
    return ways / np.linalg.norm(ways, axis=1, keepdims=True) * (1.5, 1, 0.6)


def triangles():
    rng = np.random.default_rng(0)
    corners = np.mgrid[-0.5:7:0.5, -0.5:7:0.5].reshape(2, -1).T + rng.uniform(-0.05, 0.05, (225, 2))
    return wall(LinearNDInterpolator(corners, rng.normal(0, 0.04, 225)), 30_000, noise=0)


NO_JOINTS = {
    "coarse mesh of a slope": triangles,
    "plain slope": lambda: wall(lambda x, y: 0 * x),
    "rolling slope": lambda: wall(Slope().relief),
    "trimmed cut": lambda: rough_cut(40_000, 0.05) @ WALL,
    "blasted cut": lambda: rough_cut(40_000, 0.15) @ WALL,
    "bored tunnel": lambda: rolled(rough_cut(20_000, 0)),
    "blasted tunnel": lambda: rolled(rough_cut(40_000, 0.08)),
    "boulder": boulder,
    "rubble": lambda: loose_blocks(80, 4.5, 4.5, 0.5, 800),
    "bush": lambda: np.random.default_rng(0).normal(size=(10_000, 3)),
    "wire": lambda: np.linspace(0, 9, 3000)[:, None] * (1, 2, 3),
    "one place": lambda: np.ones((500, 3)),
    "three points": lambda: np.eye(3),
    "nothing": lambda: np.empty((0, 3)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NO_JOINTS)
def test_what_is_no_jointed_rock_has_no_faces(name):
    assert len(found_in(NO_JOINTS[name]())) <= (2 if name == "rubble" else 0)


def test_progress_only_goes_forward():
    seen = []
    facets_of_points(Progress(lambda done, _: seen.append(done)), [ROCK.cloud(30_000, noise=0.02)])
    assert np.diff(seen).min() > -1e-9
    assert 0.9 < seen[-1] <= 1


def test_a_dsm_gives_the_faces_that_it_sees_whatever_its_blocks(tmp_path, monkeypatch):
    z = ROCK.depths(0.02)
    found = found_in_dsm(tmp_path, ROCK.slope, z, 0.02)
    assert_sets(found.poles @ ROCK.slope.axes, 0.5)
    assert found.areas @ found.poles[:, 2] == pytest.approx(ROCK.width * ROCK.height, rel=0.1)
    monkeypatch.setattr(dsm, "_BLOCK", 60)
    assert found_in_dsm(tmp_path, ROCK.slope, z, 0.02).areas == pytest.approx(found.areas, rel=0.02)


def test_only_the_rock_of_a_dsm_is_searched(tmp_path):
    rock = shapely.box(0, 0, 4, 4) - shapely.Point(2, 2).buffer(0.7)
    found = found_in_dsm(tmp_path, ROCK.slope, ROCK.depths(0.02), 0.02, rock)
    seen = shapely.union_all(found.outlines)
    assert (seen - rock.buffer(0.04)).area < 0.01
    assert seen.area > 0.8 * rock.area
    assert not len(found_in_dsm(tmp_path, ROCK.slope, ROCK.depths(0.1), 0.1, shapely.Polygon()))


def test_the_smeared_steps_and_filled_holes_of_a_dsm_are_no_faces(tmp_path):
    rock = Blocky((((10, 180), 0.4), ((90, 100), 0.7), ((90, 10), 0.6)), None, 5, 4, missing=1)
    z = ndimage.gaussian_filter(rock.depths(0.02, noise=0.01), 1)
    z[60:110, 80:140] = 0.5 + np.linspace(0, 0.8, 60)
    found = found_in_dsm(tmp_path, rock.slope, z, 0.02)
    assert len(found) >= 10
    assert angle_between(found.poles, rock.poles[0]).max() < 1


@pytest.mark.parametrize(("cell", "noise"), [(0.04, 0.004), (0.02, 0)])
def test_a_smooth_dsm_has_no_faces(tmp_path, cell, noise):
    assert not len(found_in_dsm(tmp_path, Slope(), Slope().heights(cell, noise), cell))


def test_an_unrolled_face_gives_its_planes_as_they_lie_in_space(tmp_path):
    turn, rise = np.linspace(0, 0.6, 20), np.linspace(0, 4, 20)
    line = 10 * np.column_stack([np.sin(turn), np.cos(turn) - 1, 0 * turn])
    sweep = Sweep(
        Spline.through(line, 0, 6), Spline.through(np.column_stack([0 * rise, rise]), 0, 4)
    )
    frame, slope = Frame(None, (0, 0), FACE, sweep=sweep), Slope(face=(90, 180), width=6, height=4)
    x, y = slope.centres(0.03)
    at, ahead = (frame.in_space(np.dstack([x, y, 0 * x + depth])) for depth in (0, 1))
    joint = frame.in_space(np.array([3, 2, 1])) - frame.in_space(np.array([3, 2.3, 0]))
    joint /= np.linalg.norm(joint)
    # Slabs 0.2 m thick, which step down wherever the one behind comes to the surface.
    z = (np.ceil(at @ joint / 0.2) * 0.2 - at @ joint) / ((ahead - at) @ joint)
    with rasterio.open(slope.write_dsm(tmp_path / "dsm.tif", np.float32(z), 0.03)) as dataset:
        found = facets_of_dsm(Progress(), Heights(Progress(), dataset, frame, "m"))
    assert found.areas.sum() > 15
    assert angle_between(found.poles, joint).max() < 0.2


def scan(path):
    return np.loadtxt(path)[:, :3] if path.suffix == ".xyz" else laspy.read(path).xyz


@pytest.mark.parametrize(
    ("name", "sets"),
    [
        ("clouds/jointed_face.xyz", [(40, 5)]),
        ("clouds/granite_dells_scan.laz", [(3, 58), (90, 301), (87, 31)]),
    ],
)
def test_real_scans_show_the_sets_that_other_programs_found(shared, name, sets):
    poles = found_in(scan(shared / "data" / name)).poles
    near = angle_between(poles[:, None], np.array([pole(*plane) for plane in sets])) < 30
    assert near.any(axis=1).mean() > 0.9
    for plane, members in zip(sets, near.T, strict=True):
        assert members.sum() >= 25
        assert angle_between(fisher(poles[members]).mean, pole(*plane)) < 10


@pytest.mark.parametrize("seed", [0, 4, 5, 7, 10])
def test_a_small_real_scan_keeps_its_slabs_when_thinned(shared, seed):
    points = scan(shared / "data/clouds/jointed_face.xyz")
    poles = found_in(points[np.random.default_rng(seed).random(len(points)) < 0.6]).poles
    assert len(poles) >= 10
    assert angle_between(fisher(poles).mean, pole(40, 5)) < 10


@pytest.mark.parametrize("name", ["clouds/muck_pile.laz", "photos/brighton_beach/reference.laz"])
def test_a_real_muck_pile_and_a_real_park_have_next_to_none(shared, name):
    assert len(found_in(scan(shared / "data" / name))) <= 2
