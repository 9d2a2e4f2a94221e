import laspy
import pytest

from fracture_mapper.io.unfixed import Unfixed, unfixed_in


@pytest.mark.parametrize("unfixed", Unfixed)
def test_a_cloud_says_what_it_has_no_reference_for(tmp_path, unfixed):
    cloud = laspy.create(point_format=7)
    cloud.header.vlrs.extend(unfixed.records)
    cloud.write(tmp_path / "cloud.laz")
    assert unfixed_in(tmp_path / "cloud.laz") is unfixed


def test_other_kinds_of_file_are_taken_at_their_word(tmp_path):
    (tmp_path / "scan.xyz").write_text("1 2 3\n")
    assert unfixed_in(tmp_path / "scan.xyz") is Unfixed.NOTHING
