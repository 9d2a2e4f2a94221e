"""From a dense cloud and its photos to a DSM and an orthophoto."""
