"""What every format of cloud is read into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import laspy
import lazrs
import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.crs import LOCAL_REACH, given_crs, has_northing_first
from fracture_mapper.geometry.frame import PLAN, Frame
from fracture_mapper.io.clouds.mesh import Mesh
from fracture_mapper.io.heights import metres_per_height
from fracture_mapper.operations.slopes import METRES_PER_UNIT

CHUNK = 1_000_000
RGB = ("red", "green", "blue")
_COARSEST_STEP = 0.02
_PRECISION_SAMPLE = 1000
_WIDEST_IN_METRES = 500  # both ways; a wider scan that is on no map is more likely in mm or cm


@dataclass(frozen=True)
class Points:
    """Colour and intensity are on the file's own scale, None if it has none, and NaN for a point
    that has none."""

    xyz: Floats
    rgb: NDArray[np.float32] | None = None
    intensity: NDArray[np.float32] | None = None

    @classmethod
    def of(cls, rows: Any, xyz: Sequence[Any], rgb: Sequence[Any] | None, intensity: Any) -> Points:
        """From the columns of these names."""

        def columns(names: Sequence[Any], kind: type) -> NDArray[Any]:
            return np.stack([np.asarray(rows[name]) for name in names], axis=-1, dtype=kind)

        return cls(
            columns(xyz, float),
            columns(rgb, np.float32) if rgb else None,
            None if intensity is None else np.asarray(rows[intensity], np.float32),
        )

    def take(self, which: NDArray[Any]) -> Points:
        shades = (
            None if values is None else values[which] for values in (self.rgb, self.intensity)
        )
        return Points(self.xyz[which], *shades)


@dataclass(frozen=True)
class Reference:
    """What a cloud's coordinates are tied to. Only one made from photos alone can lack these."""

    scaled: bool = True  # without it there are no metres
    oriented: bool = True  # z is up and y is north; without it there are no dips
    viewpoint: tuple[float, float, float] | None = None  # a place in the air, whence it was seen


@dataclass(frozen=True)
class Cloud:
    path: Path
    count: int  # of its points, with those that `chunks` leaves out
    crs: CRS | None
    read: Callable[[], Iterator[tuple[Points, Flags | bool]]]  # with which of them are wanted
    reference: Reference = Reference()
    counted: bool = True  # the count is exact, so that fewer points mean a truncated file
    mesh: Mesh | None = None  # that the points are spread over

    def chunks(self, progress: Progress, label: str) -> Iterator[Points]:
        """All the points, less those that the file marks as noise or gives no position."""
        done = 0
        with reading(self.path):
            for points, wanted in self.read():
                progress.progress(done / max(self.count, 1), label)
                done += len(points.xyz)
                keep = wanted & np.isfinite(points.xyz.sum(axis=1))
                points = points if keep.all() else points.take(keep)
                check_precision(self.path, points.xyz)
                yield points
        if self.counted and done < self.count:
            raise truncated(self.path, done, self.count)

    def placed(self, progress: Progress, given: str | None, unit: str | None = None) -> Cloud:
        """The cloud in the CRS of --crs, or else its own, or else in the unit of --unit."""
        crs = given_crs(given) or self.crs
        if crs is None and self.reference.oriented:
            progress.warn(
                f"{self.path} records no CRS, so its coordinates are taken to be in "
                f"{unit or 'metres'}, with y north once it is upright; give --crs if it has one, "
                "and check --unit and --up."
            )
        elif crs and (crs.is_geocentric or len(crs.axis_info) < 2):
            raise InputError(
                f"{self.path} is in {crs.name}, which is not a map with z up; "
                "export it in a projected CRS."
            )
        elif crs and crs.is_geographic and self.mesh:
            raise InputError(f"{self.path} is a mesh in degrees; export it in a projected CRS.")
        if unit and not crs:
            crs = local_crs(unit, METRES_PER_UNIT[unit])
        elif unit and crs and abs(metres_per_height(crs) / METRES_PER_UNIT[unit] - 1) > 1e-3:
            raise OptionError(
                f"{self.path} is in {crs.name}, whose unit is not {unit}; leave out --unit, or "
                "give the right --crs."
            )
        if self.reference.scaled and len(xyz := self.first_places()):
            _check_place(self.path, crs, xyz)
        return replace(self, crs=crs)

    def first_places(self) -> Floats:
        """Some of its points, to judge its coordinates by without reading it all."""
        if self.mesh:
            xyz = self.mesh.vertices[np.isfinite(self.mesh.vertices).all(axis=1)]
        else:
            xyz = next(self.chunks(Progress(), ""), Points(np.empty((0, 3)))).xyz
        return xyz[:: len(xyz) // _PRECISION_SAMPLE + 1]

    def to_metres(self, near: Floats) -> Floats:
        """The matrix from a step near one of its points to metres east, true north and up."""
        matrix = np.diag([1.0, 1.0, metres_per_height(self.crs)])
        matrix[:2, :2] = Frame.of(self.path, self.crs, shapely.points(near[:2]), PLAN).matrix
        return matrix


def local_crs(unit: str, metres: float) -> CRS:
    return CRS(f'LOCAL_CS["Local",UNIT["{unit}",{metres}]]')


def _check_place(path: Path, crs: CRS | None, xyz: Floats) -> None:
    low, middle, high = np.quantile(xyz, [0.02, 0.5, 0.98], axis=0)
    size = np.median(high - low)
    if not crs and np.abs(middle).max() < LOCAL_REACH and size > _WIDEST_IN_METRES:
        raise OptionError(
            f"{path} records no unit, and in metres it would be over {size:,.0f} m across; give "
            "--unit mm, cm, ft or m."
        )
    if crs and has_northing_first(crs, middle):
        raise InputError(
            f"{path} lies in its CRS only if its northings come first, which would mirror it; "
            "export it with eastings first, or head its columns northing, easting and z."
        )


def open_as_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def not_a_cloud(path: Path) -> InputError:
    return InputError(
        f"{path} is not a LAS, LAZ, E57, PLY or OBJ file, or UTF-8 text with x, y and z on each "
        "line; export it as one of those."
    )


def truncated(path: Path, done: int, count: int) -> InputError:
    return InputError(
        f"{path} is truncated after {done:,} of its {count:,} points; copy or export it again."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (laspy.LaspyException, lazrs.LazrsError, ValueError, TypeError, LookupError) as error:
        cause = " ".join(str(error).split()).split(". ")[0].rstrip(".")
        raise InputError(
            f"{path} is truncated or damaged ({cause}); copy or export it again."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the file.") from error


def check_precision(path: Path, xyz: Floats) -> None:
    """Single precision cannot hold map coordinates: at a UTM northing its step is half a metre.

    The points stay in those stripes whatever they are saved as afterwards.
    """
    if len(xyz) < _PRECISION_SAMPLE:
        return
    # At random, since a regular step may meet only one or two columns of a grid.
    sample = xyz[np.random.default_rng(0).integers(len(xyz), size=_PRECISION_SAMPLE), :2]
    single = sample.astype(np.float32)
    steps = np.spacing(np.abs(single).min(axis=0))
    striped = (steps > _COARSEST_STEP) & (np.abs(sample - single) <= steps / 8).all(axis=0)
    gaps = [np.diff(np.unique(axis)).min(initial=np.inf) for axis in sample.T]
    is_grid = np.isclose(
        gaps[0], gaps[1], rtol=0.01
    )  # as from a DSM: round numbers, but alike both ways
    if (striped & np.isfinite(gaps)).any() and not is_grid:
        raise InputError(
            f"{path} has coordinates that were held in single precision, which rounds them to "
            f"{steps[striped].max():.2g}; export it again from its source, as LAS or LAZ or in "
            "double precision."
        )
