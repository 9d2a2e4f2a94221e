"""What an operation and its parameters are called in QGIS. Users' saved models rely on these."""

from ..operations.schema import Operation, Parameter

PROVIDER = "fracturemapper"
TAGS = ["fracture", "joint", "crack", "discontinuity", "rock", "geology"]  # for the search box


def algorithm_name(operation: Operation) -> str:
    return operation.name.replace("-", "")


def identifier(operation: Operation, parameter: Parameter) -> str:
    if parameter is operation.input:
        return "INPUT"
    return "OUTPUT" if parameter is operation.output else parameter.name.upper()
