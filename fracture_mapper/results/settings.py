"""The settings that a result was made with, which every later command takes as its defaults.

They are stored as one flat JSON object in the summary. A raster that they name is stored relative
to the result, with its fingerprint. In memory its path is whole.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from fracture_mapper.geometry.sweep import Sweep
from fracture_mapper.io.face_tags import DEPTH
from fracture_mapper.io.fingerprints import fingerprint
from fracture_mapper.io.places import relative_name, remember

File = Literal["image", "dsm"]
FILES: tuple[File, ...] = ("image", "dsm")


class Trial(msgspec.Struct, frozen=True):
    """What tracing found at one sensitivity. Only the ratios between trials mean anything."""

    sensitivity: float
    area: float
    lengths: tuple[float, ...]  # by direction on the ground, clockwise from its y axis
    ends: tuple[float, ...]  # the true ones, likewise


class FacetSearch(msgspec.Struct, frozen=True):
    """What the exposed faces were sought in."""

    surface_m2: float | None
    least_width_m: float | None
    digest: str = ""  # of the DSM and the rock in it, to tell whether they must be sought again
    source: str | None = None  # the file that `facets` was given; no traces were sought then
    mean_plane: str | None = None  # of a cloud or mesh, as 60/180


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    image: str | None = None
    image_fingerprint: str | None = None
    image_bytes: int | None = None  # all that format 1 knew of a file
    dsm: str | None = None
    dsm_fingerprint: str | None = None
    dsm_bytes: int | None = None
    dsm_unit: str | None = None
    dsm_noise: float | None = None
    surface: str | None = None  # plan or face; None goes by the CRS
    face: tuple[float, float] | None = None  # dip and dip direction of the image's plane
    sweep: Sweep | None = None  # what an unrolled face lies on
    metres_per_unit: float | None = None  # given by the user, in place of the CRS's own scale
    pixel_units: float | None = None  # the side of the image's pixel, in map units
    working_pixel: float = 1.0  # the image's pixels in one that the network worked at
    snap: float | None = None
    sets: str | None = None
    set_field: str | None = None
    facets: str | None = None  # "none" where the user wants no exposed faces
    facet_search: FacetSearch | None = None
    hull_units: float | None = None  # the size of an area that is a hull, to tell if it is edited
    spatial_fields: tuple[str, ...] = ()  # the optional fields of `traces` that are ours
    model: str | None = None
    model_sha256: str | None = None
    warnings: tuple[str, ...] = ()  # from detect and trace, and from first reading the lines
    observed: dict[str, float | str] = {}  # on site, for the ratings; by the option's name
    trials: tuple[Trial, ...] = ()  # at the sensitivity of the map, and then to each side of it
    mapping: dict[str, Any] = {}  # whatever else detect and trace recorded

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Settings:
        """From stored JSON, or from a raster's tags, in which every value is text."""
        known = {name: value for name, value in record.items() if name in cls.__struct_fields__}
        others = {name: value for name, value in record.items() if name not in known}
        if isinstance(known.get("warnings"), str):
            known["warnings"] = msgspec.json.decode(known["warnings"])
        return msgspec.convert(known | {"mapping": others}, cls, strict=False)

    @property
    def is_binned(self) -> bool:
        """Whether the sets are only fixed bins of direction."""
        return str(self.sets).startswith("bins")

    @property
    def facet_source(self) -> str | None:
        """The name of the cloud, mesh or DSM, in a result of `facets`."""
        return self.facet_search.source if self.facet_search else None

    def record(self) -> dict[str, Any]:
        """The flat object that is stored."""
        record: dict[str, Any] = msgspec.to_builtins(self)
        return {**record.pop("mapping", {}), **record}

    def with_raster(self, file: File, path: Path, fingerprint: str) -> Settings:
        facts = {file: str(path), f"{file}_fingerprint": fingerprint, f"{file}_bytes": None}
        return replace(self, **facts)

    def read_in(self, folder: Path) -> Settings:
        """As stored in a file in this folder, with whole paths.

        Format 1 stored a whole path as well as a relative one, and named it in warnings.
        """
        mapping, warnings, whole = dict(self.mapping), self.warnings, {}
        for file in FILES:
            if name := getattr(self, file):
                short = PureWindowsPath(name).name  # which takes either slash
                is_foreign = PureWindowsPath(name).drive and not Path(name).drive
                ways = (mapping.pop(f"{file}_relative", None), short if is_foreign else name)
                places = [folder / way for way in ways if way]
                size = getattr(self, f"{file}_bytes")
                found = (place for place in places if place.is_file())
                best = min(found, key=lambda p: p.stat().st_size != size, default=folder / short)
                whole[file] = str(best if len(places) > 1 else places[0])
                warnings = tuple(warning.replace(name, short) for warning in warnings)
        return replace(self, mapping=mapping, warnings=warnings, **whole)

    def kept_in(self, folder: Path) -> Settings:
        """As a file in this folder stores them."""
        names: dict[str, Any] = {}
        for file in FILES:
            if name := getattr(self, file):
                names[file] = relative_name(Path(name), folder)
                known, size = (getattr(self, f"{file}_{fact}") for fact in ("fingerprint", "bytes"))
                # One that is known only by its size may be another, so is given no fingerprint.
                if Path(name).is_file() and (known or size is None):
                    names[f"{file}_fingerprint"] = known = known or fingerprint(Path(name))
                    remember(known, Path(name), folder)
        mapping = self.mapping
        if DEPTH in (tags := mapping.get("tags", {})):  # only a record here, so its name will do
            mapping = mapping | {"tags": tags | {DEPTH: PureWindowsPath(tags[DEPTH]).name}}
        return replace(self, mapping=mapping, **names)
