"""The declarations of `train` and `evaluate`."""

from .common import GEOPACKAGE, RESULT
from .schema import Operation

TRAIN = Operation(
    name="train",
    title="train",
    group="Models",
    help="train.",
    function="training.stage:train",
    input=RESULT,
    output=GEOPACKAGE,
)

EVALUATE = Operation(
    name="evaluate",
    title="evaluate",
    group="Models",
    help="evaluate.",
    function="training.evaluation:evaluate",
    input=RESULT,
    output=GEOPACKAGE,
)
