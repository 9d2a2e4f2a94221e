"""The frame that a face orthophoto and its depth raster record in their tags.

Their map coordinates and depths are metres along the face's right, up and outward axes. The tags
say which way that face looks, where the depth raster is, and how to get back to the cloud. A
rectified photo has no depth, and records at most which way its face looks.
An unrolled face looks no one way, so it records its sweep instead. A plan from
`reconstruct` is on the map already, and records only its DSM.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from rasterio.crs import CRS

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.geometry.poles import exact_orientation_text
from fracture_mapper.geometry.sweep import Sweep
from fracture_mapper.io.places import remember, remembered
from fracture_mapper.io.rasters import open_raster, own_tags

FACE = "FRACTURE_MAPPER_FACE"
DEPTH = "FRACTURE_MAPPER_DEPTH"
TO_WORLD = "FRACTURE_MAPPER_TO_WORLD"
WORLD_CRS = "FRACTURE_MAPPER_WORLD_CRS"
OUTSIDE = "FRACTURE_MAPPER_OUTSIDE"
SWEEP = "FRACTURE_MAPPER_SWEEP"
PLAN = "FRACTURE_MAPPER_PLAN"
SHADE = "FRACTURE_MAPPER_SHADE"  # intensity or relief, in an image that is no photograph
FACE_CRS = CRS.from_wkt('LOCAL_CS["Rock face",UNIT["metre",1],AXIS["Right",EAST],AXIS["Up",NORTH]]')


@dataclass(frozen=True)
class RecordedFrame:
    face: str | None  # dip/dip direction, from true north; None if unrolled, or a plan
    dsm: Path
    to_world: Floats  # 3 x 4, to the cloud from (right, up, depth, 1), or from the sweep's space
    world_crs: str | None  # WKT
    outside_guessed: bool = False  # the rock may be on either side of the face
    sweep: Sweep | None = None

    def world(self, points: Floats) -> Floats:
        points = self.sweep.place(points) if self.sweep else points
        return points @ self.to_world[:, :3].T + self.to_world[:, 3]

    def on_face(self, world: Floats) -> Floats:
        """The reverse; NaN off an unrolled face."""
        points = np.linalg.solve(self.to_world[:, :3], (world - self.to_world[:, 3]).T).T
        return self.sweep.unroll(points) if self.sweep else points

    def agrees(self, other: RecordedFrame) -> bool:
        return self.sweep == other.sweep and bool(abs(self.to_world - other.to_world).max() <= 1e-9)

    def depth_raster(self) -> Path | None:
        """Its own, and not one that another run of face-ortho has left under the same name."""
        for place in (self.dsm, *remembered(json.dumps(self.to_world.tolist()), self.dsm.parent)):
            if place.is_file():
                other = recorded_frame(place)  # a GIS drops the tags of one that it saves again
                if self.agrees(other) if other else place == self.dsm:
                    return place
        return None

    def tags(self, folder: Path) -> dict[str, str]:
        """The tags of a raster in `folder`. It can be moved together with the depth raster."""
        to_world = json.dumps(self.to_world.tolist())
        shape = {FACE: self.face} if self.face else {PLAN: "yes"}
        if self.sweep:
            shape = {SWEEP: msgspec.json.encode(self.sweep).decode()}
        return shape | {
            DEPTH: remember(to_world, self.dsm, folder),
            TO_WORLD: to_world,
            WORLD_CRS: self.world_crs or "",
            OUTSIDE: "guessed" if self.outside_guessed else "known",
        }


def passed_on(tags: Mapping[str, str], source: Path, output: Path) -> dict[str, str]:
    """Our tags of one raster, for another that is made from it, perhaps in another folder."""
    own = own_tags(tags)
    if frame := recorded_frame(source):
        depth = frame.depth_raster() or frame.dsm
        own[DEPTH] = remember(own[TO_WORLD], depth, output.parent)
    return own


def recorded_face(raster: Path) -> str | None:
    """The dip/dip direction of a raster's face, with or without a depth raster."""
    with open_raster(raster) as dataset:
        face = dataset.tags().get(FACE)
    try:
        # A tag always has its dip first, even where typed text like it would be in doubt.
        return exact_orientation_text(*map(float, face.split("/"))) if face else None
    except (TypeError, ValueError) as error:
        raise _damaged(raster) from error


def recorded_frame(raster: Path) -> RecordedFrame | None:
    """The frame of a raster that face-ortho wrote, or None for any other."""
    with open_raster(raster) as dataset:
        tags = dataset.tags()
    face = recorded_face(raster)
    if not (face or tags.keys() & {SWEEP, PLAN}) or not tags.keys() & {DEPTH, TO_WORLD}:
        return None
    try:
        to_world = np.array(json.loads(tags[TO_WORLD]), float).reshape(3, 4)
        crs, guessed = tags.get(WORLD_CRS) or None, tags.get(OUTSIDE) == "guessed"
        sweep = None if face or PLAN in tags else msgspec.json.decode(tags[SWEEP], type=Sweep)
        return RecordedFrame(face, raster.parent / tags[DEPTH], to_world, crs, guessed, sweep)
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(raster) from error


def _damaged(raster: Path) -> InputError:
    return InputError(
        f"{raster} has damaged FRACTURE_MAPPER tags; make it again with face-ortho or rectify."
    )
