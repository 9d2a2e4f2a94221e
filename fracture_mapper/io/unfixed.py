"""What a cloud made from photos has no reference for, as a record of its LAS header says."""

from __future__ import annotations

from enum import Enum
from pathlib import Path

import laspy
from laspy.errors import LaspyException

_OWNER, _RECORD = "FractureMapper", 1


class Unfixed(Enum):
    NOTHING = "nothing"
    ATTITUDE = "attitude"  # it is in metres, but its up and its north are guesses
    SCALE = "scale"  # and attitude too: it has only its shape

    @property
    def records(self) -> list[laspy.VLR]:
        """For the header of a new cloud."""
        record = laspy.VLR(_OWNER, _RECORD, "What has no reference", self.value.encode())
        return [] if self is Unfixed.NOTHING else [record]


def unfixed_in(cloud: Path) -> Unfixed:
    """Nothing, for any file that `reconstruct` did not write."""
    try:
        with laspy.open(cloud, read_evlrs=False) as reader:
            found = reader.header.vlrs.get_by_id(_OWNER, [_RECORD])
    except LaspyException:  # another kind of file, which its own reader judges
        return Unfixed.NOTHING
    return Unfixed(found[0].record_data.decode()) if found else Unfixed.NOTHING
