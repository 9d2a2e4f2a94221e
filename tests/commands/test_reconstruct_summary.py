import pytest
from scipy.spatial.transform import Rotation

from fracture_mapper.commands.reconstruct_summary import warn_of_doubts
from fracture_mapper.core.job import Job
from fracture_mapper.io.photo_tags import PhotoTags
from fracture_mapper.io.photos import Photo
from tests.ties import Survey


@pytest.mark.parametrize(("bearing", "warning"), [(3, False), (40, True)])
def test_a_grid_that_is_turned_from_north_is_noticed(bearing, warning):
    survey, job = Survey.of_a_pavement(), Job()
    control = survey.at_cameras(survey.positions)
    true = Rotation.from_euler("z", -bearing, degrees=True).apply(survey.positions)
    tags = (PhotoTags(place=(15 + x / 111_320, y / 110_570, z)) for x, y, z in true)
    photos = [
        Photo(camera.photo, camera.photo.name, (1200, 900), "", own)
        for camera, own in zip(survey.cameras, tags, strict=True)
    ]
    warn_of_doubts(job, photos, control, survey.placed(control)[0])
    assert (f"points to {bearing:03d}°" in " ".join(job.warnings)) == warning
