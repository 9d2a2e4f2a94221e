import pytest

from fracture_mapper.core.errors import OutputError
from fracture_mapper.io.checkpoints import sole_folder


def test_work_is_kept_until_other_work_takes_its_place(tmp_path):
    (work := sole_folder(tmp_path, "a", 10) / "depths").touch()
    assert list(sole_folder(tmp_path, "a", 10).iterdir()) == [work]
    assert [sole_folder(tmp_path, "b", 10)] == list(tmp_path.iterdir())


def test_work_that_will_not_fit_is_refused_before_it_starts(tmp_path):
    with pytest.raises(OutputError, match="FRACTURE_MAPPER_CACHE"):
        sole_folder(tmp_path, "a", 10**18)
