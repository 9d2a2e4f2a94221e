"""Placing gives solved cameras their scale, their up and their north, as far as those are known."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from pyproj import CRS

from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.core.errors import InputError, listed
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import principal_axes
from fracture_mapper.geometry.vectors import norm, unit
from fracture_mapper.io.control import FEWEST_PLACES, Control
from fracture_mapper.io.photos import Photo
from fracture_mapper.surfaces.cameras.adjustment import (
    Priors,
    adjust,
    camera_columns,
    covariance,
    mark_columns,
    values,
    widened_by_tags,
)
from fracture_mapper.surfaces.cameras.fitting import (
    Misfits,
    levelling,
    similarity,
    spread,
    without_gross_blunders,
)
from fracture_mapper.surfaces.cameras.marks import with_marks
from fracture_mapper.surfaces.cameras.scene import PhotoScene
from fracture_mapper.surfaces.cameras.ties import TiedScene
from fracture_mapper.surfaces.cameras.uncertainty import Uncertainty, uncertainty

# Past these there are no metres, or no dips. A good compass reading is within 5° and 10°.
MOST_UNCERTAIN = Uncertainty(scale_pct=20.0, dip_deg=5.0, north_deg=10.0)
# The errors of plain GPS drift together, where residuals cannot show them. So however many photos
# there are, places coarser than RTK's count as only a few fixes. It is a judgement.
_COARSER_THAN_RTK_M, _FIXES = (0.05, 0.05, 0.1), 4
# The fit also takes up a drift between rows as a turn. With random walks along two rows, the turn
# was twice what the residuals led one to expect, and those are all there is if none is stated.
_UNSEEN_DRIFT = 2.0
_GIMBAL_ERROR, _GIMBAL_SCATTER, _GUESS_ERROR = math.radians(1), math.radians(3), 1.0
_CLEAR = 25.0  # chi squared, of five standard deviations
# A scene that the known places show to be bent has ties that are worse than they seem, as from a
# rolling shutter or wind in trees. For each such factor, the evidence that it needs (a logarithm).
_SLACKS = {1.0: 0.0, 3.0: 2.0, 10.0: 4.0}
_USUAL_SLACK = 3.0  # at which blunders are sought; any more would bend the scene to fit them
_UNSCALED_SIZE = 10.0


@dataclass(frozen=True)
class Placement:
    scene: PhotoScene
    crs: CRS | None = None
    uncertainty: Uncertainty | None = None  # None if there are no metres
    residuals: dict[str, Floats] = field(default_factory=dict)  # from each known place to ours
    blunders: tuple[str, ...] = ()

    @property
    def scaled(self) -> bool:
        return self.uncertainty is not None

    @property
    def oriented(self) -> bool:
        own, most = self.uncertainty, MOST_UNCERTAIN
        return own is not None and own.dip_deg <= most.dip_deg and own.north_deg <= most.north_deg


def place(
    progress: Progress, tied: TiedScene, photos: Sequence[Photo], control: Control | None
) -> Placement:
    by_path = {photo.path: photo for photo in photos}
    focals = np.full(tied.lenses.max() + 1, math.nan)
    for camera, lens in zip(tied.scene.cameras, tied.lenses, strict=True):
        photo = by_path[camera.photo]
        focals[lens] = (photo.tags.focal or math.nan) * math.hypot(*photo.size)
    with progress.part(0.0, 0.5):
        tied = adjust(progress, _upright(tied.without_strays().thinned(), by_path), Priors(focals))
    with progress.part(0.5, 1.0):
        placement = control and _controlled(progress, tied, by_path, focals, control)
    if not placement and control and control.source:
        raise InputError(
            f"{control.source} does not fit the photos well enough to give a scale; check its "
            f"names, coordinates and marks, and that {FEWEST_PLACES} of its places are well apart."
        )
    return placement or Placement(tied.scene)


def _in_scene(scene: PhotoScene, directions: Sequence[Sequence[float] | None]) -> Floats:
    """Of a direction in the axes of each camera that has one."""
    both = zip(scene.cameras, directions, strict=True)
    return np.array([np.array(own) @ camera.rotation for camera, own in both if own]).reshape(-1, 3)


def _guessed_zenith(scene: PhotoScene, photos: Mapping[Path, Photo]) -> Floats:
    """People hold a camera level from side to side, with its top up or its lens down."""
    tops = _in_scene(scene, [photos[camera.photo].tags.top for camera in scene.cameras])
    looks = np.array([camera.rotation[2] for camera in scene.cameras])
    sides = np.cross(looks, tops)
    level = sides.T @ sides / len(sides) + 0.01 * np.eye(3)
    return unit(np.linalg.solve(level, tops.mean(axis=0) - 0.01 * looks.mean(axis=0)))


def _gimbal_zenith(scene: PhotoScene, photos: Mapping[Path, Photo]) -> Floats | None:
    """None unless most of the photos that have angles agree."""
    zeniths = _in_scene(scene, [photos[camera.photo].tags.zenith for camera in scene.cameras])
    if len(zeniths) < FEWEST_PLACES:
        return None
    agree = norm(zeniths - unit(np.median(zeniths, axis=0))) < _GIMBAL_SCATTER
    return unit(zeniths[agree].mean(axis=0)) if agree.mean() > 0.6 else None


def _upright(tied: TiedScene, photos: Mapping[Path, Photo]) -> TiedScene:
    scene = tied.scene
    zenith = _gimbal_zenith(scene, photos)
    turn = levelling(_guessed_zenith(scene, photos) if zenith is None else zenith)
    middle = np.median(scene.points, axis=0)
    scale = _UNSCALED_SIZE / float(np.median(norm(scene.points - middle)))
    return tied.moved(scale, turn, -scale * turn @ middle)


def _controlled(
    progress: Progress,
    tied: TiedScene,
    photos: Mapping[Path, Photo],
    focals: Floats,
    control: Control,
) -> Placement | None:
    """None if the control gives no scale."""
    numbers = {camera.photo: number for number, camera in enumerate(tied.scene.cameras)}
    if control.kind == "gcp":
        tied, known = with_marks(progress, tied, control.known, photos)
        columns = mark_columns(tied)
    else:
        known = [own for own in control.known if own.photo in numbers]
        columns = camera_columns(np.array([numbers[own.photo] for own in known if own.photo], int))
    if len({tuple(own.place) for own in known}) < FEWEST_PLACES:
        return None
    origin = np.median([own.place for own in known], axis=0).round()
    places = np.array([own.place for own in known]) - origin
    kept = without_gross_blunders(values(tied)[columns], places)
    if control.source:
        _check_handedness(progress, control.source, tied, photos, values(tied)[columns], places)
    tied, zeniths, zenith_error = _fitted(progress, tied, photos, columns[kept], places[kept])

    stated = np.array([own.accuracy or (math.nan, math.nan) for own in known])
    steps, size = places - values(tied)[columns], spread(places[kept])
    rows, misfits = np.ix_(columns.ravel(), columns.ravel()), {}
    with progress.part(0.0, 0.3):
        for slack in progress.track(_SLACKS, "Weighing the known places"):
            give = covariance(tied, Priors(focals, slack))[rows]
            misfits[slack] = Misfits.of(steps, give, stated, size)
    with progress.part(0.3, 0.4):
        kept = misfits[_USUAL_SLACK].without_blunders(progress, kept)
    slack = max(misfits, key=lambda own: misfits[own].evidence(kept) - _SLACKS[own])
    errors = misfits[slack].errors(kept)[kept]
    if slack > 1 and not tied.marked and _drifts(errors).all():
        progress.warn(
            "The cameras' places suggest that the surface is domed, but are too coarse to mend it "
            "fully; the uncertainty allows for that. Add oblique photos, or control points."
        )
    if not tied.marked:
        is_guessed = _drifts(errors) & np.isnan(stated[kept, :1])
        errors = _with_drift(errors) * np.where(is_guessed, _UNSEEN_DRIFT, 1)
    if np.sum(errors[:, 0] ** -2.0) * spread(places[kept]) ** 2 < _CLEAR:
        return None  # and adjusting to it might not settle

    priors = Priors(focals, slack, columns[kept], places[kept], errors, zeniths, zenith_error)
    with progress.part(0.4, 1.0):
        tied = adjust(progress, tied, priors)
    doubt = uncertainty(tied, widened_by_tags(tied, focals, covariance(tied, priors)))
    if doubt.scale_pct > MOST_UNCERTAIN.scale_pct:
        return None
    names = [own.name for own in known]
    residuals = dict(zip(names, values(tied)[columns] - places, strict=True))
    blunders = tuple(name for name, sound in zip(names, kept, strict=True) if not sound)
    if blunders:
        far = [f"{name} ({norm(residuals[name]):.2f} m off)" for name in blunders]
        progress.warn(f"Known places were left out as blunders: {listed(far)}.")
    return Placement(replace(tied.scene, origin=origin), control.crs, doubt, residuals, blunders)


def _drifts(errors: Floats) -> Flags:
    return np.asarray((errors > _COARSER_THAN_RTK_M).any(axis=1, keepdims=True))


def _with_drift(errors: Floats) -> Floats:
    drifts = _drifts(errors)
    return np.where(drifts, errors * math.sqrt(max(drifts.sum() / _FIXES, 1)), errors)


def _fitted(
    progress: Progress,
    tied: TiedScene,
    photos: Mapping[Path, Photo],
    columns: Indices,
    places: Floats,
) -> tuple[TiedScene, Floats, float]:
    """The scene moved onto the places; and which way is up for each camera, with its error."""
    ours = values(tied)[columns]
    squares = np.sum(similarity(ours, places).misses(ours, places) ** 2)
    scatter = max(math.sqrt(squares / (places.size - 7)), 1e-4 * spread(places))
    error = float(_with_drift(np.full(places.shape, scatter))[0, 0])
    zenith, zenith_error = _gimbal_zenith(tied.scene, photos), _GIMBAL_ERROR
    if zenith is not None:
        fit = similarity(ours, places, zenith, error / zenith_error)
        strain = (np.sum(fit.misses(ours, places) ** 2) - squares) / error**2
        if strain + (norm(fit.turn @ zenith - (0, 0, 1)) / zenith_error) ** 2 > _CLEAR:
            progress.warn(
                "The gimbal's angles disagree with the known places about which way is up, and "
                "were not used; check the heights."
            )
            zenith = None
    if zenith is None:
        zenith, zenith_error = _guessed_zenith(tied.scene, photos), _GUESS_ERROR
    fit = similarity(ours, places, zenith, error / zenith_error)
    zeniths = np.array([camera.rotation @ zenith for camera in tied.scene.cameras])
    return tied.moved(fit.scale, fit.turn, fit.shift), zeniths, zenith_error


def _check_handedness(
    progress: Progress,
    source: Path,
    tied: TiedScene,
    photos: Mapping[Path, Photo],
    ours: Floats,
    places: Floats,
) -> None:
    """Swapped axes fit only a mirror image or, if the places are in a plane, one upturned."""
    fit, size = similarity(ours, places), spread(places)
    plain, mirrored = (
        math.sqrt(np.mean(similarity(own, places).misses(own, places) ** 2))
        for own in (ours, -ours)
    )
    tops = _in_scene(tied.scene, [photos[camera.photo].tags.top for camera in tied.scene.cameras])
    looks = np.array([camera.rotation[2] for camera in tied.scene.cameras])
    breadth = principal_axes(places - places.mean(axis=0), np.ones(len(places)))[0][1]
    is_fixed = breadth > max(3 * plain, 0.01 * size)
    upturned = is_fixed and fit.turn[2] @ (tops - looks).mean(axis=0) < -0.5
    if plain > max(3 * mirrored, 0.01 * size) or (upturned and mirrored < 3 * plain + 0.001 * size):
        raise InputError(
            f"{source} fits the photos only mirrored or upside down, so two of its axes seem to be "
            "swapped; give x east, y north and z up, or for a roof add a place at another height."
        )
    if is_fixed and np.median(np.abs(np.cross(looks, tops) @ fit.turn[2])) > 0.7:
        progress.warn(
            f"By {source.name} the photos were taken on their sides; if they were not, its z is "
            "not up, and every dip is wrong."
        )
