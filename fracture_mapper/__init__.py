"""Fracture Mapper. This folder is both the QGIS plugin and the engine's Python package."""

__version__ = "0.1.0"
