"""What the engineer takes away: the GeoPackage, its styles, figures, the report and exports."""
