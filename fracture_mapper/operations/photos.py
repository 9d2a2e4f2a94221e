"""The declarations of the operations that start from photos."""

from .schema import Headline, Kind, Operation, Parameter
from .slopes import ORIENTATION

# Past this the work takes many hours on a laptop, and its depths near 20 GB of disk.
MOST_PHOTOS = 300

RECONSTRUCT = Operation(
    name="reconstruct",
    title="Photos to a cloud",
    group="Products",
    help="Turns overlapping photos into a coloured point cloud, and on request an orthophoto and "
    "DSM, in plan or square to the face. Scale and north come from the photos' GPS or RTK tags, "
    "from camera positions or from control points. Without those there are no metres and no dips. "
    "If it is stopped, running it again carries on from there.",
    function="fracture_mapper.commands.reconstruct:reconstruct",
    input=Parameter(
        "folder",
        Kind.FOLDER,
        "Folder of photos",
        f"From 3 to {MOST_PHOTOS} overlapping JPEG, PNG or TIFF photos.",
        required=True,
    ),
    output=Parameter(
        "output",
        Kind.NEW_FILE,
        "Point cloud",
        "The cloud to write.",
        required=True,
        suffixes=(".laz", ".las"),
    ),
    options=(
        Parameter(
            "cameras",
            Kind.FILE,
            "Camera positions",
            "A table with the headings image, x, y and z, used in place of the photos' GPS tags.",
            suffixes=(".csv", ".txt", ".tsv"),
            metavar="CSV",
        ),
        Parameter(
            "gcp",
            Kind.FILE,
            "Control points",
            "A file in the form of OpenDroneMap's gcp_list.txt, used in place of the photos' GPS "
            "tags.",
            suffixes=(".txt", ".csv"),
            metavar="FILE",
        ),
        Parameter(
            "crs",
            Kind.TEXT,
            "CRS of the camera positions",
            "Such as EPSG:32633. Without it they are taken as metres, with y to true north.",
        ),
        Parameter(
            "surface",
            Kind.CHOICE,
            "View of the orthophoto",
            "In plan, or square to the face. The default is plan unless the rock is steep.",
            choices=("plan", "face"),
        ),
        Parameter(
            "face",
            Kind.TEXT,
            "Face (dip/dip direction)",
            "The plane to project on. The default is fitted to the rock.",
            metavar=ORIENTATION,
            advanced=True,
        ),
        Parameter(
            "pixel_size",
            Kind.NUMBER,
            "Pixel size (m)",
            "Of the orthophoto. The default is that of the photos on the rock.",
            minimum=0.00001,
            metavar="METRES",
            advanced=True,
        ),
        Parameter(
            "ortho",
            Kind.NEW_RASTER,
            "Orthophoto",
            "An orthophoto to write as well.",
            suffixes=(".tif", ".tiff"),
            metavar="RASTER",
        ),
        Parameter(
            "dsm",
            Kind.NEW_RASTER,
            "Surface model (DSM)",
            "Heights in plan, or depth on a face. With an orthophoto, the default is its name with "
            "_depth added.",
            suffixes=(".tif", ".tiff"),
            metavar="RASTER",
        ),
    ),
    headlines=(
        Headline("placed", "Photos placed"),
        Headline("points", "Points"),
        Headline("face_dip_deg", "Dip of the face"),
        Headline("face_dip_direction_deg", "Dip direction of the face"),
        Headline("residual_m", "Residual of the reference (m)"),
        Headline("scale_error_pct", "Uncertainty of lengths (%, at 95%)"),
        Headline("dip_error_deg", "Uncertainty of dips (degrees, at 95%)"),
        Headline("north_error_deg", "Uncertainty of dip directions (degrees, at 95%)"),
    ),
)
