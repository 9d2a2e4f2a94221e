"""Parameters that several operations share."""

from .schema import Kind, Parameter

# The Toolbox's group for the tools that reproduce the papers, apart from everyday mapping.
PAPERS_GROUP = "Research: the papers' methods"

IMAGE = Parameter(
    "image", Kind.RASTER, "Orthophoto", "An orthophoto or plain photo of rock.", required=True
)
RESULT = Parameter(
    "result",
    Kind.RESULT,
    "Result",
    "A GeoPackage written by map, analyse or facets.",
    required=True,
    suffixes=(".gpkg",),
)
GEOPACKAGE = Parameter(
    "output",
    Kind.NEW_GEOPACKAGE,
    "Result",
    "The GeoPackage to write.",
    required=True,
    suffixes=(".gpkg",),
)
MODEL = Parameter(
    "model",
    Kind.MODEL,
    "Model",
    "A shipped model's name, or an ONNX file of a one-class segmenter.",
    default="msem-light",
    choices=("msem-light", "msem"),
    suffixes=(".onnx",),
    metavar="NAME|FILE",
)
DEVICE = Parameter(
    "device",
    Kind.CHOICE,
    "Device",
    "Where the network runs. auto takes a GPU if the engine has GPU support and finds one.",
    default="auto",
    choices=("auto", "cpu", "cuda", "mps"),
    advanced=True,
)
