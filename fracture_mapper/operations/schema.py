"""The vocabulary in which operations are declared."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    RASTER = "raster"
    POINTS = "points"
    LINES = "lines"
    POLYGONS = "polygons"
    RESULT = "result"  # a GeoPackage that this product wrote
    FILE = "file"
    CLOUD = "cloud"  # a file of points or a mesh, which in QGIS may be a layer
    FOLDER = "folder"
    MODEL = "model"  # a shipped model's name, or an ONNX file
    FIELD = "field"  # a field of the main input
    TEXT = "text"
    NUMBER = "number"
    INTEGER = "integer"
    FLAG = "flag"
    CHOICE = "choice"
    NEW_GEOPACKAGE = "new GeoPackage"
    NEW_RASTER = "new raster"
    NEW_FILE = "new file"
    NEW_FOLDER = "new folder"


INPUT_KINDS = (
    Kind.RASTER,
    Kind.POINTS,
    Kind.LINES,
    Kind.POLYGONS,
    Kind.RESULT,
    Kind.FILE,
    Kind.CLOUD,
    Kind.FOLDER,
)
OUTPUT_KINDS = (Kind.NEW_GEOPACKAGE, Kind.NEW_RASTER, Kind.NEW_FILE, Kind.NEW_FOLDER)
# How the description starts in a layer that QGIS has copied for the engine.
COPY_OF = "Copy for Fracture Mapper of "


@dataclass(frozen=True)
class Parameter:
    """One setting: `tile_size` in Python, `--tile-size` in a shell and `TILE_SIZE` in QGIS."""

    name: str
    kind: Kind
    label: str
    help: str
    default: str | float | bool | None = None
    required: bool = False
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    suffixes: tuple[str, ...] = ()  # of a file; the first is the usual one
    several: bool = False  # a main input that takes one or more files, and so is a list
    metavar: str | None = None
    advanced: bool = False
    in_qgis: bool = True  # False where QGIS has its own way, such as choosing a layer

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


@dataclass(frozen=True)
class OutputLayer:
    """A layer of the output GeoPackage."""

    name: str
    label: str
    load: bool = True  # whether QGIS adds it to the project


@dataclass(frozen=True)
class Headline:
    """A number in an operation's summary that a QGIS model can use."""

    name: str
    label: str


@dataclass(frozen=True)
class Operation:
    """A command, a Processing algorithm and an API function in one.

    `function` is "module:name". It is called with the job, then the main input and output where
    the operation has them, then each option by keyword, and returns the summary.
    """

    name: str
    title: str
    group: str
    help: str
    function: str
    input: Parameter | None = None
    output: Parameter | None = None
    options: tuple[Parameter, ...] = ()
    layers: tuple[OutputLayer, ...] = ()
    headlines: tuple[Headline, ...] = ()
    campaign: bool = False  # whether several inputs are each done alone, into an output folder
    in_place: bool = False  # whether the output may be the main input

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        main = tuple(parameter for parameter in (self.input, self.output) if parameter)
        return main + self.options
