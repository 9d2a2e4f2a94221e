"""The QGIS side. It imports only the standard library, `qgis` and `osgeo`, on Python 3.9 and up."""
