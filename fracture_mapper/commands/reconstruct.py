"""`reconstruct`: photos are solved, placed and matched densely, and written as a cloud."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fracture_mapper.commands.reconstruct_rasters import RasterOptions, write_rasters
from fracture_mapper.commands.reconstruct_summary import summary_of, warn_of_doubts
from fracture_mapper.core.errors import OptionError, OutputError, listed
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.io.checkpoints import Checkpoints, digest, lasting_folder, sole_folder
from fracture_mapper.io.clouds import Reference
from fracture_mapper.io.clouds.writing import write_cloud
from fracture_mapper.io.control import Control, read_cameras, read_control_points, tagged_cameras
from fracture_mapper.io.photos import Photo, find_photos
from fracture_mapper.surfaces.cameras.placing import Placement, place
from fracture_mapper.surfaces.cameras.scene import PhotoScene
from fracture_mapper.surfaces.cameras.solving import solve
from fracture_mapper.surfaces.stereo.dense import densify
from fracture_mapper.surfaces.stereo.store import stored_bytes


def reconstruct(
    job: Job,
    folder: Path,
    output: Path,
    *,
    cameras: Path | None,
    gcp: Path | None,
    crs: str | None,
    surface: str | None,
    face: str | None,
    pixel_size: float | None,
    ortho: Path | None,
    dsm: Path | None,
) -> Summary:
    options = RasterOptions.of(job, surface, face, pixel_size, ortho, dsm)
    if cameras and gcp:
        raise OptionError("--cameras and --gcp both give the scale and north; give only one.")
    if crs and not cameras:
        raise OptionError("--crs is that of the table of --cameras; give both, or neither.")
    with job.part(0.0, 0.02):
        photos = find_photos(job, folder)
    if taken := {photo.path for photo in photos} & {ortho, dsm}:
        raise OutputError(f"{taken.pop()} is one of the photos; give the output another name.")
    control = _control(job, photos, cameras, gcp, crs)
    if not control:
        options.check(scaled=False, oriented=False)

    scratch = job.scratch(output)
    with job.part(0.02, 0.35):
        saved = Checkpoints(lasting_folder(digest(folder), scratch))
        tied = solve(job, folder, photos, saved, scratch)
    with job.part(0.35, 0.4):
        placement = place(job, tied, photos, control)
    options.check(placement.scaled, placement.oriented)
    warn_of_doubts(job, photos, control, placement)

    scene = placement.scene
    depths = _folder_of_depths(job, output, photos, scene)
    ends = (0.75, 0.8) if ortho or dsm else (0.95, 1.0)
    with job.part(0.4, ends[0]):
        dense = densify(job, scene, depths)
    if names := [path.name for path in dense.unmatched]:
        job.warn(f"Some photos were placed but gave no points: {listed(names)}.")
    with job.part(*ends):
        chunks, known = dense.chunks(job, "Writing the cloud"), _reference(placement)
        write_cloud(job.stage(output), chunks, scene.origin, dense.spacing, placement.crs, known)
    with job.part(ends[1], 1.0):
        rasters = write_rasters(job, options, placement, dense, scratch) if ortho or dsm else {}
    return summary_of(photos, control, placement, dense) | rasters


def _control(
    job: Job, photos: Sequence[Photo], cameras: Path | None, gcp: Path | None, crs: str | None
) -> Control | None:
    if gcp:
        return read_control_points(gcp, photos, job.warn)
    return read_cameras(cameras, crs, photos, job.warn) if cameras else tagged_cameras(photos)


def _folder_of_depths(job: Job, output: Path, photos: Sequence[Photo], scene: PhotoScene) -> Path:
    """They are large, so an output keeps only its latest, and those only until it is written."""
    home = lasting_folder(digest(output), job.scratch(output))
    job.at_end(lambda succeeded: shutil.rmtree(home, ignore_errors=True) if succeeded else None)
    cameras = [
        (own.photo, own.lens, own.rotation.tolist(), own.position.tolist()) for own in scene.cameras
    ]
    key = digest([photo.digest for photo in photos], cameras)
    return sole_folder(home, key, stored_bytes(scene))


def _reference(placement: Placement) -> Reference:
    """With the middle camera's place, which tells the outside of a wall from the inside."""
    positions = np.array([camera.position for camera in placement.scene.cameras])
    middle = positions[np.linalg.norm(positions - positions.mean(axis=0), axis=1).argmin()]
    x, y, z = (middle + placement.scene.origin).tolist()
    return Reference(placement.scaled, placement.oriented, (x, y, z))
