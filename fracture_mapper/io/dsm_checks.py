"""Whether a DSM can belong to an image, judged from their headers before any work is done."""

from __future__ import annotations

from pathlib import Path

from fracture_mapper.core.errors import InputError
from fracture_mapper.geometry.crs import as_crs, reproject
from fracture_mapper.io.face_tags import recorded_frame
from fracture_mapper.io.rasters import read_grid


def check_dsm(image: Path, dsm: Path | None) -> None:
    """Refuse a DSM, given or else recorded in the image, that does not lie under the image."""
    recorded = recorded_frame(image)
    if not (dsm := dsm or (recorded.dsm if recorded else None)):
        return
    if not dsm.exists():
        raise InputError(
            f"{dsm} is the depth raster of {image.name}, but was not found; put it back, or say "
            "where it is with --dsm."
        )
    own = recorded_frame(dsm)
    if recorded and own and not own.agrees(recorded):
        raise InputError(
            f"{dsm} is from another run of face-ortho than {image.name}; give the depth raster "
            "that was made with it."
        )
    upper, lower = read_grid(image), read_grid(dsm)
    if not (upper.georeferenced or lower.georeferenced) and upper != lower:
        raise InputError(
            f"{dsm} has no georeferencing and is not the size of {image.name}; resample it to "
            f"{upper.width} by {upper.height} pixels."
        )
    seen = reproject(upper.outline, as_crs(upper.crs), as_crs(lower.crs), dsm)
    if upper.georeferenced != lower.georeferenced or not seen.intersects(lower.outline):
        raise no_overlap(dsm)


def no_overlap(dsm: Path) -> InputError:
    return InputError(
        f"{dsm} does not overlap the mapped area, or has only nodata there; give the DSM of this "
        "image, and check that both have the right CRS."
    )
