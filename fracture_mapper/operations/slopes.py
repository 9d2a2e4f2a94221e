"""The declarations of the operations in three dimensions."""

from dataclasses import replace

from .common import GEOPACKAGE, RESULT
from .schema import Headline, Kind, Operation, OutputLayer, Parameter

ORIENTATION = "DIP/DIPDIRECTION"
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}

DSM_UNIT = Parameter(
    "dsm_unit",
    Kind.CHOICE,
    "Unit of the DSM's values",
    "The default is the unit that the DSM declares, or else the unit of its CRS, or metres.",
    choices=tuple(METRES_PER_UNIT),
    advanced=True,
)
SURFACE_OPTIONS = (
    Parameter(
        "dsm",
        Kind.RASTER,
        "Surface model (DSM)",
        "Heights in plan, or depth toward the viewer on a face, on any grid. It gives dip and dip "
        "direction, and lengths and areas along the surface.",
        metavar="RASTER",
    ),
    DSM_UNIT,
    Parameter(
        "dsm_noise",
        Kind.NUMBER,
        "Noise of the DSM (m)",
        "The standard deviation of the DSM's errors. A plane needs relief well above it. It is "
        "measured from the DSM unless given.",
        minimum=0,
        metavar="METRES",
        advanced=True,
    ),
)

KINEMATICS = Operation(
    name="kinematics",
    title="Kinematic screening",
    group="Products",
    help="Screens a result's joint sets and traces for planar and wedge sliding and for flexural "
    "and direct toppling. It maps where each is possible, finds the steepest cut that allows none, "
    "and writes the result with these added. It tells which failures the geometry allows; it is "
    "not a factor of safety.",
    function="fracture_mapper.commands.kinematics:kinematics",
    input=RESULT,
    output=replace(GEOPACKAGE, label="Screened result"),
    options=(
        Parameter(
            "slope",
            Kind.TEXT,
            "Slope (dip/dip direction)",
            "The slope to screen, such as 60/180. The default is the one given to analyse, or else "
            "the DSM's local slope.",
            metavar=ORIENTATION,
        ),
        Parameter(
            "friction",
            Kind.NUMBER,
            "Friction angle (degrees)",
            "The friction angle of the joints.",
            default=30.0,
            minimum=0,
            maximum=89,
            metavar="DEGREES",
        ),
        Parameter(
            "joints",
            Kind.TEXT,
            "Further joint sets",
            "Sets measured another way, such as 45/185,75/005. Joints parallel to the face leave "
            "few traces on it.",
            metavar=f"{ORIENTATION},...",
        ),
        Parameter(
            "scatter",
            Kind.NUMBER,
            "Scatter where none was measured (degrees)",
            "The cone that holds 95% of a set's poles, for sets that have no measured scatter. "
            "Without it, further sets are screened on their mean plane alone, and typed planes "
            "and those from under five readings get 20.",
            minimum=0,
            maximum=60,
            metavar="DEGREES",
        ),
        Parameter(
            "lateral_limit",
            Kind.NUMBER,
            "Lateral limit (degrees)",
            "How far a joint's strike may be from the slope's, for planar sliding and toppling.",
            default=20.0,
            minimum=0,
            maximum=90,
            metavar="DEGREES",
            advanced=True,
        ),
        Parameter(
            "slope_window",
            Kind.NUMBER,
            "Width of the local slope (m)",
            "The DSM's slope is averaged over this width, about that of the blocks of concern. "
            "The default is 2 m, or less on a small face.",
            minimum=0.001,
            metavar="METRES",
            advanced=True,
        ),
        Parameter(
            "report", Kind.NEW_FILE, "Report", "Also write the HTML report.", suffixes=(".html",)
        ),
    ),
    layers=(
        OutputLayer("kinematic_zones", "Where failure is possible"),
        OutputLayer("kinematic_gaps", "Slope not known"),
        OutputLayer("traces", "Flagged traces"),
        OutputLayer("kinematic_sets", "Screening by set"),
        OutputLayer("kinematic_wedges", "Screening by pair of sets"),
        OutputLayer("kinematic_cuts", "Screening by angle of cut", load=False),
    ),
    headlines=(
        Headline("planar_sets", "Sets that can slide, at least"),
        Headline("wedge_pairs", "Pairs of sets that form a sliding wedge, at least"),
        Headline("toppling_sets", "Sets that can topple, at least"),
        Headline("direct_toppling_pairs", "Pairs of sets that can topple directly, at least"),
        Headline("planar_sliding_facets", "Exposed faces that can slide, at least"),
        Headline("unscreened_sets", "Sets with no plane, which the counts leave out"),
        Headline("steepest_cut_deg", "Steepest cut with no mode possible (degrees)"),
    ),
    in_place=True,
)

CLOUD = Parameter(
    "cloud",
    Kind.CLOUD,
    "Point cloud or mesh",
    "A LAS, LAZ, E57, PLY or text cloud, or an OBJ or PLY mesh.",
    required=True,
    suffixes=(".laz", ".las", ".e57", ".ply", ".obj", ".xyz", ".pts", ".asc", ".txt", ".csv"),
)
CLOUD_CRS = Parameter(
    "crs",
    Kind.TEXT,
    "CRS of the cloud",
    "Such as EPSG:32633, for a cloud that records none. Without a CRS, y is taken as north.",
    advanced=True,
)
CLOUD_UNIT = Parameter(
    "unit",
    Kind.CHOICE,
    "Unit of the coordinates",
    "For a cloud or mesh with no CRS. The default is metres.",
    choices=tuple(METRES_PER_UNIT),
)
UP = Parameter(
    "up",
    Kind.CHOICE,
    "Axis that points up",
    "Surveys have z up, which is the default. Blender and phone apps often write y up.",
    choices=("z", "y"),
)

FACE_ORTHO = Operation(
    name="face-ortho",
    title="Face orthophoto from a point cloud",
    group="Prepare",
    help="Projects a point cloud or a mesh onto a rock face, or unrolls a curved cut or a tunnel "
    "along a line, giving a face-on orthophoto and a depth raster. Both record their frame, so "
    "mapping the orthophoto gives true orientations and 3D traces with no further settings.",
    function="fracture_mapper.commands.face_ortho:face_ortho",
    input=CLOUD,
    output=Parameter(
        "output",
        Kind.NEW_RASTER,
        "Face orthophoto",
        "The orthophoto to write.",
        required=True,
        suffixes=(".tif", ".tiff"),
    ),
    options=(
        Parameter(
            "face",
            Kind.TEXT,
            "Face (dip/dip direction)",
            "The plane to project on, seen from the side that it dips toward; a dip over 90 "
            "overhangs. The default is fitted to the cloud's steep parts.",
            metavar=ORIENTATION,
        ),
        Parameter(
            "pixel_size",
            Kind.NUMBER,
            "Pixel size (m)",
            "The default suits the spacing of the points, or a mesh's texture.",
            minimum=0.00001,
            metavar="METRES",
        ),
        Parameter(
            "along",
            Kind.LINES,
            "Line to unroll along",
            "One line in plan, along a curved cut or down a tunnel. The image's x is then the "
            "chainage, negative for a wall on the right hand.",
            metavar="LINE",
        ),
        Parameter(
            "wall",
            Kind.CHOICE,
            "Wall to unroll",
            "The hand that the rock is on as you walk its foot the way that the line runs, or "
            "tunnel for both walls and the crown. The default is what the cloud shows.",
            choices=("left", "right", "tunnel"),
        ),
        Parameter(
            "chainage",
            Kind.NUMBER,
            "Chainage at the start of the line (m)",
            "The default is 0.",
            metavar="METRES",
        ),
        Parameter(
            "shade",
            Kind.CHOICE,
            "What the image shows",
            "auto takes the first that the cloud has. Only colour gives apertures.",
            default="auto",
            choices=("auto", "colour", "intensity", "relief"),
        ),
        UP,
        CLOUD_UNIT,
        CLOUD_CRS,
        Parameter(
            "fill",
            Kind.INTEGER,
            "Widest hole to fill (px)",
            "Wider holes are left unmapped. The default is about six point spacings.",
            minimum=0,
            maximum=64,
            metavar="PX",
            advanced=True,
        ),
        Parameter(
            "depth",
            Kind.NEW_RASTER,
            "Depth",
            "The depth raster to write. The default is the orthophoto's name with _depth added.",
            suffixes=(".tif", ".tiff"),
        ),
    ),
    headlines=(
        Headline("face_dip_deg", "Dip of the face"),
        Headline("face_dip_direction_deg", "Dip direction of the face"),
        Headline("pixel_size_m", "Pixel size (m)"),
    ),
)
