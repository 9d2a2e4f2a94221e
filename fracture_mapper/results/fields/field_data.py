"""The fields of the layers that hold compass readings and domains."""

from __future__ import annotations

from fracture_mapper.results.fields.analysis import SETS, SUMMARY
from fracture_mapper.results.fields.common import DIP, DIP_DIRECTION, SET_ID, SLOPE
from fracture_mapper.results.fields.schema import Field, named

READINGS = (
    Field("reading_id", int, "Reading", "The reading's number, from 1."),
    DIP._replace(meaning="As read."),
    DIP_DIRECTION,
    SET_ID._replace(meaning="The set that it has joined, or 0 for none."),
    Field("own_set", str, "Your set", "Readings of one name are a set, if they agree."),
    Field("moved_to", int, "Moved to set", "The set that you have put it in, whatever its angle."),
    Field("declination_deg", float, "Declination (°)", "What was added to the direction."),
    Field("read_from", str, "Read from", "The file; NULL for a row that you typed."),
)
_DOMAIN = (
    Field("domain_id", int, "Domain", "The polygon's number, in the order given."),
    Field("domain", str, "Name", "From the polygons' own field of names."),
)
DOMAINS = (
    *_DOMAIN,
    *named(SUMMARY, "area_m2", "broken_share", "trace_count", "mean_length_m", "p20", "p21"),
    Field("mapped_share", float, "Mapped share", "The part of the polygon that is exposed rock."),
    Field(
        "set_count", int, "Sets", "Those that show here, or that the site's faces or readings give."
    ),
    Field("reading_count", int, "Readings", "Those that were taken in the polygon."),
    Field("facet_count", int, "Faces", "The exposed faces whose middle is in the polygon."),
    Field("rqd", float, "RQD (%)", "In the worst direction, with broken zones as 0."),
    Field("frequency_per_m", float, "Frequency (1/m)", "In the direction of most crossings."),
    Field("censored_share", float, "Censored", "The share of its traces that leave the rock."),
    Field("jn", float, "Jn", "Q's joint set number."),
    *named(SUMMARY, "jv", "block_volume_m3"),
    *SLOPE,
    Field("rmr", float, "Basic RMR", "RMR89 before orientation; NULL if an input is missing."),
    Field("q", float, "Q", "NULL if an input is missing."),
    Field("smr", float, "SMR", "Of the worst set or wedge; NULL if an input is missing."),
    Field("missing", str, "Missing", "The inputs that the ratings lack."),
)
DOMAIN_SETS = (
    *_DOMAIN,
    SET_ID._replace(meaning="The site's set; NULL for one that stands out only here."),
    *named(
        SETS,
        *("name", "count", "reading_count", "length_share", "azimuth_deg", "pitch_deg"),
        *("facet_count", "facet_area_m2", "spacing_source", "persistence_source"),
        *("spread_deg", "total_length_m", "mean_length_m", "persistence_m", "persistence"),
        *("spacing_m", "spacing_class", "p20", "p21", "dip_deg", "dip_direction_deg"),
        *("plane_source", "typed_fields"),
    ),
)
FIELD_LAYERS = {"readings": READINGS, "domains": DOMAINS, "domain_sets": DOMAIN_SETS}
