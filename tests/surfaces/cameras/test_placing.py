from dataclasses import replace

import numpy as np
import pytest

from fracture_mapper.core.errors import InputError
from tests.ties import LENS, Survey

WALL, PAVEMENT = Survey.of_a_wall(), Survey.of_a_pavement()
LINE = Survey.of_a_wall(heights=(4,), wander=0.05)
TARGETS = [(-12, 1, 3), (12, -1, 4), (-11, -2, 15), (11, 2, 16), (0, 0, 10), (4, -2, 2)]
CORNERS = [(-22, -22, 0), (22, -22, 0), (-22, 22, 0), (22, 22, 0), (0, 0, 0), (0, 20, 0)]


def noisy(places, error, seed=1):
    return places + np.random.default_rng(seed).normal(0, error, places.shape)


def changed(control, number, **changes):
    known = list(control.known)
    known[number] = replace(known[number], **changes)
    return replace(control, known=tuple(known))


def test_surveyed_cameras_give_the_scale_the_attitude_and_the_lens():
    placement, warnings = WALL.placed(WALL.at_cameras(noisy(WALL.positions, 0.01)))
    assert placement.oriented
    assert not warnings
    assert WALL.turn(placement) < 0.2
    assert WALL.scale(placement) == pytest.approx(1, abs=0.002)
    assert placement.scene.cameras[0].lens.distortion[0] == pytest.approx(-0.05, abs=0.01)


def test_with_no_reference_there_are_no_metres_but_the_photos_are_upright():
    placement, _ = WALL.placed(None)
    assert not placement.scaled
    assert not placement.oriented
    both = zip(placement.scene.cameras, WALL.cameras, strict=True)
    assert all(found.rotation[:, 2] @ true.rotation[:, 2] > 0.99 for found, true in both)


def test_the_uncertainty_is_that_of_repeated_surveys():
    """Each run's 95% bound, against the errors that the runs really have."""
    turns, scales, doubts = [], [], []
    for seed in range(10):
        placement, _ = WALL.placed(WALL.at_cameras(noisy(WALL.positions, 0.03, seed)), seed=seed)
        turns.append(WALL.turn(placement))
        scales.append(100 * abs(WALL.scale(placement) - 1))
        doubts.append((placement.uncertainty.dip_deg, placement.uncertainty.scale_pct))
    dips, lengths = np.array(doubts).T
    assert (turns < 1.3 * dips).sum() >= 9
    assert (scales < lengths).sum() >= 9
    assert np.median(dips) < 4 * np.median(turns)


def test_the_uncertainty_allows_for_gps_that_drifts():
    """A slow drift between two rows tilts the wall, and leaves only small residuals."""
    runs = []
    for seed in range(10):
        drift = noisy(0 * WALL.positions, 0.15, seed).cumsum(axis=0)
        drift[5:] = drift[:4:-1]  # the second row is flown back
        placement, _ = WALL.placed(WALL.at_cameras(WALL.positions + drift, None))
        runs.append((WALL.turn(placement), placement.uncertainty.dip_deg))
    usual_turn, bound = np.sqrt(np.mean(np.square(runs), axis=0))
    assert bound == pytest.approx(1.96 * usual_turn, rel=0.25)


def test_a_line_of_cameras_has_metres_but_no_dips():
    placement, _ = LINE.placed(LINE.at_cameras(noisy(LINE.positions, 0.05)))
    assert placement.scaled
    assert not placement.oriented
    assert LINE.scale(placement) == pytest.approx(1, abs=0.01)


def test_a_gimbal_fixes_the_tilt_of_a_line():
    placement, _ = LINE.placed(LINE.at_cameras(noisy(LINE.positions, 0.05)), gimbal=True)
    assert placement.oriented
    assert LINE.turn(placement) < 0.6
    assert placement.uncertainty.dip_deg == pytest.approx(2, abs=0.4)


def test_a_gimbal_does_not_give_north_to_a_vertical_line():
    positions = np.array([(0, -20.0, z) for z in range(0, 21, 4)])
    climb = Survey.of(positions, positions * (0, 0, 0.7) + (0, 0, 3), WALL.points, (0, 0, 1))
    placement, _ = climb.placed(climb.at_cameras(noisy(positions, 0.05)), gimbal=True)
    assert placement.scaled
    assert not placement.oriented


@pytest.mark.parametrize("places", [noisy(WALL.positions, 6.0), np.ones((10, 3))])
def test_gps_that_is_too_coarse_or_stuck_gives_no_metres(places):
    assert not WALL.placed(WALL.at_cameras(places, source=None))[0].scaled


def test_a_receiver_that_is_stuck_at_first_does_not_shrink_the_scene():
    places = noisy(WALL.positions, 0.02)
    places[:4] = places[0]
    placement, _ = WALL.placed(WALL.at_cameras(places, source=None))
    assert placement.blunders == ("1.jpg", "2.jpg", "3.jpg")
    assert WALL.scale(placement) == pytest.approx(1, abs=0.005)


def test_a_stated_accuracy_is_believed_though_the_residuals_are_small():
    rtk, plain = (
        WALL.placed(WALL.at_cameras(noisy(WALL.positions, 0.01), None, accuracy))[0]
        for accuracy in ((0.02, 0.03), (0.8, 1.5))
    )
    assert rtk.uncertainty.dip_deg < 0.5
    assert not plain.oriented


@pytest.mark.parametrize("slip", [0.3, 10, 9000])
def test_a_mistyped_camera_is_named_and_left_out(slip):
    places = noisy(WALL.positions, 0.01)
    places[3, 1] += slip
    placement, warnings = WALL.placed(WALL.at_cameras(places))
    assert placement.blunders == ("3.jpg",)
    assert "3.jpg" in warnings
    assert np.linalg.norm(placement.residuals["3.jpg"]) == pytest.approx(slip, abs=0.04)
    assert WALL.turn(placement) < 0.2


@pytest.mark.parametrize(
    ("survey", "control"),
    [
        (PAVEMENT, PAVEMENT.at_cameras(PAVEMENT.positions)),  # in a plane, so it fits upturned
        (PAVEMENT, PAVEMENT.marked(CORNERS)),
        (WALL, WALL.marked(TARGETS)),
    ],
)
def test_north_before_east_is_refused(survey, control):
    known = tuple(replace(own, place=own.place[[1, 0, 2]]) for own in control.known)
    with pytest.raises(InputError, match="swapped"):
        survey.placed(replace(control, known=known))


def test_a_table_of_another_site_is_refused():
    with pytest.raises(InputError, match=r"survey\.csv"):
        WALL.placed(WALL.at_cameras(np.random.default_rng(3).permutation(WALL.positions)))


def test_a_gimbal_that_the_survey_contradicts_is_not_used():
    tipped = WALL.positions @ np.array([[1, 0, 0], [0, 0.96, 0.28], [0, -0.28, 0.96]])
    placement, warnings = WALL.placed(WALL.at_cameras(tipped), gimbal=True)
    assert "gimbal" in warnings
    assert np.abs(list(placement.residuals.values())).max() < 0.02


def test_control_points_place_the_cameras():
    placement, warnings = WALL.placed(WALL.marked(TARGETS))
    found = [camera.position + placement.scene.origin for camera in placement.scene.cameras]
    np.testing.assert_allclose(found, WALL.positions, atol=0.06)
    assert not warnings


def test_a_wrong_mark_and_a_wrong_height_are_named():
    control = WALL.marked(TARGETS)
    photo, pixel = next(iter(control.known[4].marks.items()))
    control = changed(control, 4, marks=control.known[4].marks | {photo: np.add(pixel, 40)})
    placement, warnings = WALL.placed(changed(control, 1, place=np.array([12, -1, 4.5])))
    assert f"P4 in {photo.name}" in warnings
    assert placement.blunders == ("P1",)
    assert WALL.turn(placement) < 0.2


def test_marks_may_be_counted_in_the_photo_as_it_is_shown():
    """EXIF's 3 shows a photo upside down, and its 6 a quarter turn clockwise."""
    control = PAVEMENT.marked(CORNERS)
    for orientation, shown in (
        (3, lambda x, y: (1199 - x, 899 - y)),
        (6, lambda x, y: (899 - y, x)),
    ):
        known = tuple(
            replace(own, marks={photo: shown(*pixel) for photo, pixel in own.marks.items()})
            for own in control.known
        )
        placement, warnings = PAVEMENT.placed(
            replace(control, known=known), orientation=orientation
        )
        assert not warnings
        assert PAVEMENT.turn(placement) < 0.3


@pytest.mark.parametrize(
    "control",
    [PAVEMENT.marked(CORNERS), PAVEMENT.at_cameras(noisy(PAVEMENT.positions, 0.02), None)],
)
def test_control_takes_the_dome_out_of_a_flat_site(control):
    def relief(placement):
        points = placement.scene.points / PAVEMENT.scale(placement)
        return np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[2] / len(points) ** 0.5

    assert relief(PAVEMENT.placed(None)[0]) > 0.11
    placement, _ = PAVEMENT.placed(control)
    assert not placement.blunders
    assert relief(placement) < 0.075  # the ground's own is 0.06 m


def test_photos_straight_down_with_an_unknown_lens_give_no_dips():
    """Focal length and height then trade off, and relief is stretched by an unknown factor."""
    control = PAVEMENT.at_cameras(noisy(PAVEMENT.positions, 0.02), None)
    assert PAVEMENT.placed(control)[0].oriented
    placement, _ = PAVEMENT.placed(control, focal=None)
    assert not placement.oriented


@pytest.mark.parametrize("ripple", [-3, 3])
def test_relief_that_a_poor_lens_stretches_is_in_as_much_doubt(ripple):
    drift = noisy(0 * PAVEMENT.positions, 0.15).cumsum(axis=0)
    control = PAVEMENT.at_cameras(PAVEMENT.positions + drift, None)
    placement, _ = PAVEMENT.placed(control, gimbal=True, ripple=ripple)
    stretch = 100 * abs(placement.scene.cameras[0].lens.focal / LENS.focal - 1)
    assert stretch > 10
    assert placement.uncertainty.scale_pct == pytest.approx(stretch, rel=0.15)
