"""The declaration of `analyse`."""

from .common import GEOPACKAGE
from .field_data import FIELD_OPTIONS, OBSERVED
from .schema import Headline, Kind, Operation, OutputLayer, Parameter
from .slopes import ORIENTATION, SURFACE_OPTIONS

LAYER = Parameter(
    "layer",
    Kind.TEXT,
    "Layer",
    "The layer of lines, if the file has several and none is called traces.",
    metavar="NAME",
    advanced=True,
    in_qgis=False,
)
SETTINGS_FROM = Parameter(
    "settings_from",
    Kind.RESULT,
    "Earlier result",
    "A result whose area and recorded settings are the defaults, in place of the input's.",
    metavar="RESULT",
    advanced=True,
    in_qgis=False,
)
AREA = Parameter(
    "area",
    Kind.POLYGONS,
    "Area",
    "The ground to measure. It cuts the image's valid pixels, and cover is still left out of it. "
    "Layers called cover and broken_zones beside one called area are used too. "
    "Lines with no image use their file's area layer, or else their convex hull.",
    metavar="POLYGONS",
)
PIXEL_SIZE = Parameter(
    "pixel_size",
    Kind.NUMBER,
    "Pixel size of a plain photo (m)",
    "The scale of an image with no map CRS. For lines with no image, the metres in one unit.",
    minimum=1e-9,
    metavar="METRES",
)
SURFACE = Parameter(
    "surface",
    Kind.CHOICE,
    "Surface",
    "plan gives azimuths and face gives rakes. The default is plan with a map CRS, and face with "
    "a local CRS or none.",
    choices=("plan", "face"),
    advanced=True,
)
FACETS_LAYERS = (
    OutputLayer("facets", "Exposed faces"),
    OutputLayer("facets_3d", "Exposed faces in 3D", load=False),
)

ANALYSE = Operation(
    name="analyse",
    title="Analyse traces",
    group="Stages",
    help="Measures any fracture traces, groups them in sets and describes their network. Run it "
    "again after editing a result: your lines and fields are kept, every derived value is made "
    "afresh, and the settings recorded in the result are the defaults.",
    function="fracture_mapper.commands.analyse:analyse",
    input=Parameter("lines", Kind.LINES, "Traces", "Mapped or digitised lines.", required=True),
    output=GEOPACKAGE,
    options=(
        Parameter("image", Kind.RASTER, "Orthophoto", "The image, for aperture and the area."),
        AREA,
        PIXEL_SIZE,
        *SURFACE_OPTIONS,
        Parameter(
            "facets",
            Kind.CHOICE,
            "Exposed faces in the DSM",
            "auto, the default, uses the joint faces that the DSM shows together with the traces, "
            "less any that you have deleted. afresh brings those back, and none uses traces alone.",
            choices=("auto", "afresh", "none"),
            advanced=True,
        ),
        *FIELD_OPTIONS,
        Parameter(
            "sets",
            Kind.TEXT,
            "Sets",
            "auto finds the sets and their number, and is the default. Or give their number, "
            "ranges of degrees such as 160-20,60-110, or bins30 or bins60 for fixed bins.",
            metavar="auto|N|RANGES|bins30|bins60",
            advanced=True,
        ),
        Parameter(
            "set_field",
            Kind.FIELD,
            "Field that holds your own sets",
            "Each value of this field is a set. Traces where it is empty or 0 are random.",
            metavar="FIELD",
            advanced=True,
        ),
        Parameter(
            "snap",
            Kind.NUMBER,
            "Snapping tolerance (m)",
            "An end this near to another trace abuts it. In map units if there is no scale. The "
            "default, or 0, is a tolerance that suits the data.",
            minimum=0,
            metavar="METRES",
            advanced=True,
        ),
        Parameter(
            "scale_line",
            Kind.LINES,
            "Line of known length",
            "One line drawn along a tape or staff in a plain photo, in place of a pixel size.",
            metavar="LINE",
            advanced=True,
        ),
        Parameter(
            "scale_length",
            Kind.NUMBER,
            "Its true length (m)",
            "The true length of the scale line.",
            minimum=1e-9,
            metavar="METRES",
            advanced=True,
        ),
        SURFACE,
        Parameter(
            "face",
            Kind.TEXT,
            "Face (dip/dip direction)",
            "The plane that a facade image is projected on, such as 80/135; a dip over 90 "
            "overhangs. With a DSM it gives true orientations.",
            metavar=ORIENTATION,
            advanced=True,
        ),
        *OBSERVED,
        LAYER,
        SETTINGS_FROM,
    ),
    layers=(
        OutputLayer("readings", "Compass readings"),
        OutputLayer("near_misses", "Near misses", load=False),
        OutputLayer("nodes", "Nodes", load=False),
        OutputLayer("traces", "Traces"),
        OutputLayer("traces_3d", "3D traces", load=False),
        OutputLayer("branches", "Branches", load=False),
        *FACETS_LAYERS,
        OutputLayer("broken_zones", "Broken zones"),
        OutputLayer("cover", "Cover"),
        OutputLayer("domains", "Domains"),
        OutputLayer("area", "Mapped area"),
        OutputLayer("domain_sets", "Sets by domain"),
        OutputLayer("sets", "Sets"),
        OutputLayer("summary", "Summary", load=False),
    ),
    headlines=(
        Headline("trace_count", "Number of traces"),
        Headline("set_count", "Number of sets"),
        Headline("area_m2", "Mapped area (m²)"),
        Headline("cover_share", "Share of the ground that cover hides"),
        Headline("broken_share", "Share of the area in broken zones"),
        Headline("p20", "P20 (1/m²)"),
        Headline("p21", "P21 (m/m²)"),
        Headline("mean_length_m", "Mean length, corrected for censoring (m)"),
        Headline("connections_per_branch", "Connections per branch"),
        Headline("snap_m", "Snapping tolerance (m)"),
    ),
    in_place=True,
)
