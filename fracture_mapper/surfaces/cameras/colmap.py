"""COLMAP (Schönberger and Frahm 2016) checks the matches and adds the photos one by one.

It is handed features and never a photo, so that what can be read is decided in one place. Its files
go in a folder, `home`, and are named from inside it, since on Windows it cannot spell every path.
"""

from __future__ import annotations

import math
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from fracture_mapper.core.arrays import Column, Floats, Indices
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.checkpoints import Checkpoints, digest
from fracture_mapper.io.photos import FEWEST_PHOTOS, Photo
from fracture_mapper.surfaces.cameras.features import find_features, match, reduction
from fracture_mapper.surfaces.cameras.pairs import likeness, link
from fracture_mapper.surfaces.cameras.scene import Camera, Lens, PhotoScene
from fracture_mapper.surfaces.cameras.ties import TiedScene

Pair = tuple[int, int]

VERSION = pycolmap.__version__
_DATABASE = "matches.db"
_LABEL = "Placing the cameras"
_USUAL_FOCAL = 0.8  # of the diagonal, for a photo with no tags: 35 mm on film
_FEWEST_MATCHES = 15  # COLMAP's own
_FEWEST_TIES = 30  # COLMAP can place a photo by a few points, but not well
_ENOUGH, _FURTHER_STARTS = 0.8, 4  # the share of the photos that overlap; and pairs to start from
_HALF = 0.5  # COLMAP counts from the corner of the first pixel

# On loading, COLMAP takes SIGTERM for a crash. That is how QGIS cancels, so it is taken back.
with suppress(ValueError, TypeError):  # in a thread, or where Python never had it
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))


def match_photos(
    progress: Progress, home: Path, photos: Sequence[Photo], lenses: Indices, saved: Checkpoints
) -> tuple[Indices, list[Pair]]:
    """The largest group of photos that overlap, and its pairs, best first."""
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL.value
    pycolmap.logging.logtostderr = True  # and so not to files
    with chdir(home):
        database = pycolmap.Database.open(_DATABASE)
    with database:
        return _match(progress, database, photos, lenses, saved)


def _match(
    progress: Progress, database: Any, photos: Sequence[Photo], lenses: Indices, saved: Checkpoints
) -> tuple[Indices, list[Pair]]:
    with progress.part(0.0, 0.3):
        features = [
            saved.once(digest("features", photo.digest), partial(find_features, photo))
            for photo in progress.track(photos, "Finding features")
        ]
    # In pixels of the size that features are found in, which is what COLMAP's tolerances suit.
    places = [(at + _HALF) / reduction(p.size) for p, (at, _) in zip(photos, features, strict=True)]
    cameras = _write_photos(database, photos, lenses, places)
    options = pycolmap.TwoViewGeometryOptions(ransac={"random_seed": 0})
    counts: dict[Pair, int] = {}

    def overlap(a: int, b: int) -> bool:
        key = digest("matches", photos[a].digest, photos[b].digest)
        (pairs,) = saved.once(key, lambda: (match(features[a][1], features[b][1]),))
        if len(pairs) < _FEWEST_MATCHES:
            return False
        geometry = pycolmap.estimate_two_view_geometry(
            cameras[lenses[a]], places[a], cameras[lenses[b]], places[b], pairs, options
        )
        database.write_two_view_geometry(a + 1, b + 1, geometry)
        counts[a, b] = len(geometry.inlier_matches)
        return counts[a, b] >= _FEWEST_MATCHES

    with progress.part(0.3, 0.35):
        votes = likeness(progress, [descriptions for _, descriptions in features])
    with progress.part(0.35, 0.7):
        group = link(progress, votes, overlap)
    return group, sorted((own for own in counts if own[0] in group), key=lambda own: -counts[own])


def _write_photos(
    database: Any, photos: Sequence[Photo], lenses: Indices, places: Sequence[Floats]
) -> list[Any]:
    """COLMAP's cameras, one for each lens. Its photos are named by their numbers."""
    cameras = []
    for number, first in enumerate(np.unique(lenses, return_index=True)[1], 1):
        photo = photos[first]
        width, height = (side / reduction(photo.size) for side in photo.size)
        focal = (photo.tags.focal or _USUAL_FOCAL) * math.hypot(width, height)
        camera = pycolmap.Camera(
            camera_id=number,
            model="RADIAL",
            width=round(width),
            height=round(height),
            params=[focal, width / 2, height / 2, 0, 0],
            has_prior_focal_length=photo.tags.focal is not None,
        )
        rig = pycolmap.Rig(rig_id=number)
        rig.add_ref_sensor(camera.sensor_id)
        database.write_camera(camera, use_camera_id=True)
        database.write_rig(rig, use_rig_id=True)
        cameras.append(camera)
    with pycolmap.DatabaseTransaction(database):
        for number, (lens, at) in enumerate(zip(lenses, places, strict=True), 1):
            image = pycolmap.Image(name=str(number - 1), camera_id=lens + 1, image_id=number)
            frame = pycolmap.Frame(frame_id=number, rig_id=lens + 1)
            frame.add_data_id(image.data_id)
            database.write_image(image, use_image_id=True)
            database.write_frame(frame, use_frame_id=True)
            database.write_keypoints(number, at.astype(np.float32))
    return cameras


def find_cameras(
    progress: Progress, home: Path, count: int, pairs: list[Pair]
) -> tuple[Column, ...]:
    """Arrays for `as_tied`, of which the first has the numbers of the photos that were placed.

    Two photos of a flat wall fit two ways, and few others join the wrong one. So if COLMAP's own
    choice of the first two leaves many out, others are tried.
    """
    tries = []
    for first in (None, *pairs[:_FURTHER_STARTS]):
        tries.append(_as_arrays(_largest_model(progress, home, count, first)))
        if len(tries[-1][0]) >= _ENOUGH * count:
            break
    return max(tries, key=lambda arrays: len(arrays[0]))


def _largest_model(progress: Progress, home: Path, count: int, first: Pair | None) -> Any:
    """COLMAP works in a thread of its own, so that this one can report and be cancelled."""
    options = pycolmap.IncrementalPipelineOptions(
        extract_colors=False,
        min_model_size=FEWEST_PHOTOS,
        num_threads=1,  # or the same photos would not give the same numbers
        random_seed=0,
        # It need only come near, since the cameras are adjusted again with their reference.
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
        ba_global_max_refinements=2,
        ba_global_function_tolerance=1e-4,
        ba_local_max_refinements=1,
        ba_local_function_tolerance=1e-3,
        triangulation={"ignore_two_view_tracks": False},
    )
    if first:
        options.init_image_id1, options.init_image_id2 = first[0] + 1, first[1] + 1
        options.multiple_models = False
    progress.progress(0, _LABEL)
    placed, stop = list[None](), pycolmap.CancellationToken()
    with chdir(home), ThreadPoolExecutor(1) as thread:
        try:
            models = thread.submit(
                pycolmap.incremental_mapping,
                _DATABASE,
                ".",
                "models",
                options,
                next_image_callback=lambda: placed.append(None),
                cancellation_token=stop,
            )
            while wait([models], 0.2).not_done:
                progress.progress(min(len(placed) / count, 1), _LABEL)
        finally:
            stop.cancel()
    found = models.result().values()
    return max(found, key=lambda model: model.num_reg_images(), default=pycolmap.Reconstruction())


def _as_arrays(model: Any) -> tuple[Column, ...]:
    images = [model.image(number) for number in sorted(model.reg_image_ids())]
    images = [image for image in images if image.num_points3D >= _FEWEST_TIES]
    ties = [tie for image in images for tie in image.get_observation_points2D()]
    ids, seen = np.unique([tie.point3D_id for tie in ties], return_inverse=True)
    counts = np.array([image.num_points3D for image in images], int)
    return (
        np.array([int(image.name) for image in images], int),
        np.array([image.cam_from_world().matrix() for image in images]),
        np.array([image.camera.params for image in images]),
        np.array([model.point3D(number).xyz for number in ids]),
        counts,
        seen,
        np.array([tie.xy for tie in ties]),
    )


def as_tied(arrays: tuple[Column, ...], photos: Sequence[Photo], lenses: Indices) -> TiedScene:
    numbers, poses, optics, points, counts, seen, pixels = arrays
    cameras = tuple(
        _camera(photos[number], pose, params)
        for number, pose, params in zip(numbers, poses, optics, strict=True)
    )
    cuts = np.cumsum(counts)[:-1]
    scene = PhotoScene(cameras, points, tuple(np.split(seen, cuts)))
    groups = np.unique(lenses[numbers], return_inverse=True)[1]
    sizes = np.repeat([reduction(photos[number].size) for number in numbers], counts)
    tied = TiedScene(scene, tuple(np.split(pixels * sizes[:, None] - _HALF, cuts)), groups)
    return tied.only(tied.views() > 1)


def _camera(photo: Photo, pose: Floats, params: Floats) -> Camera:
    focal, column, row = (params[:3] * reduction(photo.size)).tolist()
    k1, k2 = params[3:].tolist()
    lens = Lens(*photo.size, focal, (column - _HALF, row - _HALF), (k1, k2, 0, 0, 0))
    return Camera(photo.path, lens, pose[:, :3], -pose[:, 3] @ pose[:, :3])
