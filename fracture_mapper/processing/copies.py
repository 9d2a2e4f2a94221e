"""The copies of our algorithms that dialogs, tasks and models hold, which outlive the plugin."""

from __future__ import annotations

from weakref import WeakSet

from qgis.core import QgsProcessingAlgorithm
from qgis.PyQt import sip

_COPIES: WeakSet[Algorithm] = WeakSet()


class Algorithm(QgsProcessingAlgorithm):
    def __init__(self) -> None:
        super().__init__()
        _COPIES.add(self)


def part_from_provider() -> None:
    """Once it is deleted. QGIS leaves them pointing at it, and crashes when one is next used."""
    for algorithm in list(_COPIES):
        if not sip.isdeleted(algorithm):
            algorithm.setProvider(None)
