"""What `reconstruct` says of its cameras: the figures, and the doubts that go with them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from pyproj import Transformer

from fracture_mapper.core.errors import listed
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.io.control import FEWEST_PLACES, Control, tagged_cameras
from fracture_mapper.io.photos import Photo
from fracture_mapper.surfaces.cameras.fitting import spread
from fracture_mapper.surfaces.cameras.placing import MOST_UNCERTAIN, Placement
from fracture_mapper.surfaces.stereo.dense import Dense

_NOTABLE = 3.0  # per cent or degrees: about what a tape or a compass is good to
# Plain GPS is trusted to this many metres, and to this factor in the size of a wider site.
_GPS_REACH_M, _GPS_FACTOR = 100.0, 1.5
_GPS_SITE_M = 15.0


def summary_of(
    photos: Sequence[Photo], control: Control | None, placement: Placement, dense: Dense
) -> Summary:
    scene, doubt = placement.scene, placement.uncertainty
    names = {photo.path: photo.name for photo in photos}
    turned = doubt if placement.oriented else None
    fitted = [step for name, step in placement.residuals.items() if name not in placement.blunders]
    return {
        "photos": len(photos),
        "placed": len(scene.cameras),
        "not_placed": _not_placed(photos, placement),
        "points": dense.count,
        "point_spacing_m": dense.spacing if doubt else None,
        "reference": control.kind if control and doubt else None,
        "crs": placement.crs.to_string() if placement.crs else None,
        "residual_m": float(np.sqrt(np.mean(norm(np.array(fitted)) ** 2))) if doubt else None,
        "scale_error_pct": doubt.scale_pct if doubt else None,
        "dip_error_deg": turned.dip_deg if turned else None,
        "north_error_deg": turned.north_deg if turned else None,
        "residuals": [
            {"name": name, "blunder": name in placement.blunders}
            | dict(zip(("x_m", "y_m", "z_m"), step.tolist(), strict=True))
            for name, step in placement.residuals.items()
        ],
        "positions": [
            {"image": names[camera.photo]}
            | dict(zip("xyz", (camera.position + scene.origin).tolist(), strict=True))
            for camera in scene.cameras
        ],
    }


def warn_of_doubts(
    job: Job, photos: Sequence[Photo], control: Control | None, placement: Placement
) -> None:
    if names := _not_placed(photos, placement):
        job.warn(f"Photos were left out that do not connect with the others: {listed(names)}.")
    doubt = placement.uncertainty
    if not (control and doubt):
        cause = (
            "too few or too coarse GPS tags for a site of this size" if control else "no GPS tags"
        )
        job.warn(
            f"The photos have {cause}, so there are no metres and no dips; for those, give --gcp "
            "or --cameras."
        )
        return
    if not placement.oriented:
        job.warn(
            "There are metres but no dips, since the known places are too near one line or too "
            "coarse, or the views too parallel; add a second row of oblique photos, or control "
            "points that are well apart both along and up the rock."
        )
    elif max(doubt.dip_deg, doubt.north_deg) > _NOTABLE:
        job.warn(
            f"Dips are uncertain by {doubt.dip_deg:.1f}° and their directions by "
            f"{doubt.north_deg:.1f}°; check some with a compass, or add control points."
        )
    if doubt.scale_pct > _NOTABLE:
        job.warn(
            f"Lengths in some direction are uncertain by {doubt.scale_pct:.0f}%; for better, add "
            "oblique photos or control points."
        )
    if control.source:
        _warn_of_the_file(job, photos, control.source.name, placement)


def _warn_of_the_file(job: Job, photos: Sequence[Photo], name: str, placement: Placement) -> None:
    if len(placement.residuals) - len(placement.blunders) == FEWEST_PLACES:
        job.warn(
            f"Only {FEWEST_PLACES} places of {name} were used, so a mistake in one may tilt the "
            "rock and leave no residual; add another."
        )
    if not placement.crs:
        job.warn(f"{name} has no CRS, so it is taken as metres with y to true north.")
    # Even coarse tags show up a wrong zone, unit or north.
    ours = {camera.photo: camera.position for camera in placement.scene.cameras}
    tagged = tagged_cameras([photo for photo in photos if photo.path in ours])
    if not tagged:
        return
    theirs = np.array([own.place[:2] for own in tagged.known])
    here = np.array([ours[own.photo] for own in tagged.known if own.photo])[:, :2]
    apart = 0.0
    if placement.crs and tagged.crs:
        move = Transformer.from_crs(placement.crs.to_2d(), tagged.crs, always_xy=True).transform
        apart = math.dist(
            move(*here.mean(axis=0) + placement.scene.origin[:2]), theirs.mean(axis=0)
        )
    sizes = sorted((spread(here), spread(theirs)))
    if apart > _GPS_REACH_M or (sizes[0] > _GPS_SITE_M and sizes[1] > _GPS_FACTOR * sizes[0]):
        job.warn(
            f"{name} and the photos' GPS tags disagree about the place or the size of the site; "
            "check its CRS, its unit and the order of its columns."
        )
    # A mine's own grid, or swapped axes along a wall, fits as well as the truth.
    step, true_step = ((own - own.mean(axis=0)) @ (1, 1j) for own in (here, theirs))
    bearing = float(np.angle(np.vdot(true_step, step), deg=True))
    if not placement.crs and sizes[0] > _GPS_SITE_M and abs(bearing) > MOST_UNCERTAIN.north_deg:
        job.warn(
            f"By the photos' GPS tags the y of {name} points to {bearing % 360:03.0f}°, so dip "
            "directions are not from north; check the order of its columns, or give it in a CRS."
        )


def _not_placed(photos: Sequence[Photo], placement: Placement) -> list[str]:
    placed = {camera.photo for camera in placement.scene.cameras}
    return [photo.name for photo in photos if photo.path not in placed]
