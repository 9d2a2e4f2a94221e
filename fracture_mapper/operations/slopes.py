"""The declarations of the operations in three dimensions."""

from .common import GEOPACKAGE, RESULT
from .schema import Operation

KINEMATICS = Operation(
    name="kinematics",
    title="kinematics",
    group="Products",
    help="kinematics.",
    function="fracture_mapper.analysis.kinematics:kinematics",
    input=RESULT,
    output=GEOPACKAGE,
)

FACE_ORTHO = Operation(
    name="face-ortho",
    title="face-ortho",
    group="Prepare",
    help="face-ortho.",
    function="fracture_mapper.clouds.stage:face_ortho",
    input=RESULT,
    output=GEOPACKAGE,
)
