"""Every operation's parameters, declared once for the command line, QGIS and the API.

QGIS imports this package, so it uses the standard library alone and runs on Python 3.9.
"""

from .analysis import ANALYSE
from .detection import DETECT
from .facets import FACETS
from .learning import COMPARE, EVALUATE, TRAIN
from .mapping import DEMO, DOCTOR, MAP
from .papers import ENHANCE, SEGMENTS, TIPS
from .photos import RECONSTRUCT
from .products import EXPORT, INTENSITY, REPORT, SCANLINE
from .rectifying import RECTIFY
from .slopes import FACE_ORTHO, KINEMATICS
from .tracing import FOLLOW, TRACE

OPERATIONS = {
    operation.name: operation
    for operation in (
        MAP,
        FACETS,
        DETECT,
        TRACE,
        FOLLOW,
        ANALYSE,
        INTENSITY,
        SCANLINE,
        KINEMATICS,
        REPORT,
        EXPORT,
        RECONSTRUCT,
        FACE_ORTHO,
        RECTIFY,
        TRAIN,
        EVALUATE,
        COMPARE,
        ENHANCE,
        SEGMENTS,
        TIPS,
        DEMO,
        DOCTOR,
    )
}
