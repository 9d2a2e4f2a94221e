"""The declaration of `facets`."""

from dataclasses import replace

from .analysis import FACETS_LAYERS
from .common import GEOPACKAGE
from .schema import Headline, Kind, Operation, OutputLayer, Parameter
from .slopes import CLOUD, CLOUD_CRS, CLOUD_UNIT, DSM_UNIT, ORIENTATION, UP

DSM_ENDINGS = (".tif", ".tiff", ".vrt", ".img")

FACETS = Operation(
    name="facets",
    title="Joint faces from a cloud, mesh or DSM",
    group="Map",
    help="Finds the exposed faces of joints, each with its outline in 3D, its plane and its size. "
    "It groups them in sets, with true spacing and persistence. The result can be screened, "
    "reported and exported; delete any false face, and run analyse on it.",
    function="fracture_mapper.commands.facets:facets",
    input=replace(
        CLOUD,
        label="Point cloud, mesh or DSM",
        help="A point cloud or a mesh, with or without colour, or a DSM.",
        suffixes=(*CLOUD.suffixes, *DSM_ENDINGS),
    ),
    output=GEOPACKAGE,
    options=(
        Parameter(
            "sets",
            Kind.INTEGER,
            "Number of sets",
            "The default is as many as stand out from the random faces.",
            minimum=1,
            maximum=8,
            metavar="N",
            advanced=True,
        ),
        CLOUD_CRS,
        UP,
        CLOUD_UNIT,
        Parameter(
            "face",
            Kind.TEXT,
            "Face of a depth raster (dip/dip direction)",
            "The plane that a wall's DSM is projected on, unless face-ortho has recorded it.",
            metavar=ORIENTATION,
            advanced=True,
        ),
        DSM_UNIT,
    ),
    layers=(
        *FACETS_LAYERS,
        OutputLayer("sets", "Sets"),
        OutputLayer("summary", "Summary", load=False),
    ),
    headlines=(
        Headline("facet_count", "Number of faces"),
        Headline("set_count", "Number of sets"),
        Headline("facet_area_m2", "Area of the faces (m²)"),
        Headline("jv", "Jv (1/m)"),
    ),
)
