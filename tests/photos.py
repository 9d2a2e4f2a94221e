"""Photos of a synthetic jointed cliff, with their true cameras.

The cliff is a rough face cut by dark joints. Wedges have slid out of it, and their scars expose
the joints as faces. There is sky above it, and water below that ripples anew for each photo.
"""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
import pyproj
from PIL import ExifTags, Image

from fracture_mapper.surfaces.cameras.scene import Camera, Lens, PhotoScene
from tests.files import UTM
from tests.slopes import SITE, Slope, pole, rough

CELL = 0.003  # metres between the stored heights and colours
MARCH, BISECTIONS = 16, 6
LIGHT = pole(50, 150)


@dataclass
class Cliff:
    """x, y and depth are metres right, up and out, from the lower left of the face."""

    face: tuple = (70, 180)
    # Each set's spacing. The first two make the wedges, and the third roofs their scars.
    joints: dict = field(default_factory=lambda: {(55, 130): 0.7, (55, 230): 0.8, (20, 10): 0.65})
    scars: tuple = ((1.6, 2.9), (4.3, 1.9))  # about where the top of each is
    relief: object = rough
    width: float = 6.0
    height: float = 4.0

    @cached_property
    def axes(self):
        return Slope(face=self.face).axes

    @property
    def wedge(self):
        """The plunge and trend of the line on which the wedges slide."""
        line = np.cross(*(pole(*joint) for joint in list(self.joints)[:2]))
        east, north, up = -np.sign(line[2]) * line / np.linalg.norm(line)
        return np.degrees(np.arcsin(-up)), np.degrees(np.arctan2(east, north)) % 360

    def depth(self, x, y):
        depth = self.relief(x, y)
        for top in self.scars:
            corner, walls = np.array([*top, -0.25]), []
            for joint, spacing in self.joints.items():
                normal = self.axes @ pole(*joint)
                offset = np.floor(corner @ normal / spacing) * spacing
                walls.append((offset - normal[0] * x - normal[1] * y) / normal[2])
            depth = np.minimum(depth, np.maximum(np.maximum(*walls[:2]), -walls[2]))
        return depth

    def misfit(self, xyz):
        """How far points, less SITE, lie from the rock; those beyond its edges too."""
        x, y, depth = (xyz @ self.axes.T).T
        near_x, near_y = np.clip(x, 0, self.width), np.clip(y, 0, self.height)
        return np.linalg.norm([x - near_x, y - near_y, depth - self.depth(near_x, near_y)], axis=0)

    @cached_property
    def depths(self):
        return self.depth(*self._nodes()).astype(np.float32)

    @cached_property
    def colours(self):
        """Rows run up the face."""
        x, y = self._nodes()
        random, shade = np.random.default_rng(2), np.ones(x.shape, np.float32)
        for grain, strength in ((0.5, 0.05), (0.1, 0.04), (0.035, 0.04), (0.012, 0.06)):
            shade += strength * _mottle(random, x.shape, grain / CELL)
        up, right = np.gradient(self.depths, CELL)
        normals = np.stack([-right, -up, np.ones_like(up)], axis=-1)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        shade *= 0.7 + 0.3 * np.maximum(normals @ (self.axes @ LIGHT), 0)
        half_width = 0.006 * (1 + 0.3 * np.sin(7 * x + 5 * y))
        for joint, spacing in self.joints.items():
            normal = (self.axes @ pole(*joint)).astype(np.float32)
            offsets = (x * normal[0] + y * normal[1] + self.depths * normal[2]) / spacing
            distance = np.abs(offsets - np.round(offsets)) * spacing
            exposed = np.abs(normals @ normal) > 0.9999
            shade *= 1 - 0.85 * ~exposed * np.exp(-np.square(np.square(distance / half_width)))
        return cv2.GaussianBlur(shade, (0, 0), 0.6)[..., None] * np.float32([178, 165, 148])

    def _nodes(self):
        return np.meshgrid(
            *(np.arange(0, side, CELL, dtype=np.float32) for side in (self.width, self.height))
        )

    def camera(self, photo, lens, place, target, roll=0.0):
        """A camera at (x, y, depth) that looks at (x, y) on the face."""
        position = np.array(place, float) @ self.axes
        forward = np.array([*target, 0.0]) @ self.axes - position
        forward /= np.linalg.norm(forward)
        right = np.cross(forward, (0, 0, 1) if self.face[0] > 30 else self.axes[1])
        right /= np.linalg.norm(right)
        turn = cv2.Rodrigues(np.array([0, 0, np.radians(roll)]))[0]
        return Camera(photo, lens, turn @ [right, np.cross(forward, right), forward], position)

    def photograph(self, folder, across=4, rows=2, size=(800, 600), distortion=-0.08, **options):
        """Rows of photos that converge a little. The options are those of `take`."""
        random, cameras = np.random.default_rng(4), []
        lens = lens_of(size, distortion)
        for row, column in np.ndindex(rows, across):
            step = np.array([column - (across - 1) / 2, row - (rows - 1) / 2])
            middle = np.array([self.width, self.height]) / 2
            place = np.append(middle + step * (1.1, 1.3), 4.6) + random.normal(0, 0.12, 3)
            photo = folder / f"photo_{len(cameras):02d}.jpg"
            cameras.append(self.camera(photo, lens, place, middle + step * (0.8, 0.9)))
        return self.take(cameras, **options)

    def take(self, cameras, exposures=True, gps=False, gimbal=False, gps_error=0.0):
        """Write the cameras' photos. The scene has the true tie points between them."""
        random = np.random.default_rng(5)
        for camera in cameras:
            colours = self.seen_by(camera, random)
            if exposures:  # each has its own brightness and tint, and all have dark corners
                rays = camera.lens.rays(_pixels(camera.lens)[::8, ::8])
                falloff = cv2.resize(1 / (rays**2).sum(axis=-1) ** 0.7, colours.shape[1::-1])
                colours *= falloff[..., None] * random.uniform(0.7, 1.25)
                colours *= random.uniform(0.95, 1.05, 3)
            colours += random.normal(0, 1.2, (*colours.shape[:2], 1))
            camera.photo.parent.mkdir(parents=True, exist_ok=True)
            tags = _tags(camera, gps, gimbal, random.normal(0, gps_error, 3))
            picture = Image.fromarray(np.uint8(np.clip(colours + 0.5, 0, 255)))
            picture.save(camera.photo, quality=92, **tags)
        x, y = random.random((2, 1500)) * [[self.width], [self.height]]
        points = np.column_stack([x, y, self.depth(x, y)]) @ self.axes
        seen = tuple(np.flatnonzero(self._shows(camera, points)) for camera in cameras)
        return PhotoScene(tuple(cameras), points, seen, SITE)

    def seen_by(self, camera, random):
        """The colours of a camera's pixels, before its exposure."""
        lens = camera.lens
        # Distortion is smooth, so a few rays stand for all.
        coarse = lens.resized(lens.width // 2, lens.height // 2)
        rays = np.float32(coarse.rays(_pixels(coarse)) @ camera.rotation @ self.axes.T)
        rays = cv2.resize(rays, (lens.width, lens.height))
        x, y = self._cast(self.axes @ camera.position, rays)
        colours = cv2.remap(self.colours, x, y, cv2.INTER_LINEAR)
        rows, columns = self.depths.shape
        colours[(x < 0) | (x > columns - 1) | (y > rows - 1)] = (170, 195, 225)
        ripples = 1 + 0.2 * _mottle(random, x.shape, 4)
        colours[y < 0] = ripples[y < 0][:, None] * (60, 90, 100)
        return colours

    def _cast(self, place, rays):
        """The column and row of `depths` at which each ray first meets the rock."""
        toward = np.minimum(rays[..., 2], -1e-3)
        slants = [rays[..., axis] / toward / np.float32(CELL) for axis in (0, 1)]

        def at(depth):
            reach = depth - np.float32(place[2])
            return [np.float32(place[axis] / CELL) + reach * slants[axis] for axis in (0, 1)]

        def clearance(depth):
            edge = {"borderMode": cv2.BORDER_REPLICATE}
            return depth - cv2.remap(self.depths, *at(depth), cv2.INTER_LINEAR, **edge)

        step = (np.ptp(self.depths) + 0.002) / MARCH
        outside = np.full(toward.shape, self.depths.max() + 0.001, np.float32)
        for size in [step] * MARCH + [step / 2**half for half in range(1, BISECTIONS + 1)]:
            outside -= size * (clearance(outside - size) > 0)
        return at(outside - size / 2)

    def _shows(self, camera, points):
        local, size = camera.local(points), (camera.lens.width, camera.lens.height)
        pixels = camera.lens.pixels(local)
        inside = ((pixels > 0) & (pixels < size) & (np.abs(local[:, :2]) < local[:, 2:])).all(1)
        rays = np.float32((points - camera.position) @ self.axes.T)[None]
        met = np.concatenate(self._cast(self.axes @ camera.position, rays)).T * CELL
        return inside & (np.abs(met - points @ self.axes[:2].T).max(axis=1) < 0.01)


def lens_of(size, distortion=-0.08):
    """A lens of 36 mm on a full frame."""
    width, height = size
    centre = (width - 1) / 2, (height - 1) / 2
    return Lens(width, height, float(width), centre, (distortion, 0, 0, 0, 0))


def _pixels(lens):
    return np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1)


def _mottle(random, shape, grain):
    coarse = random.normal(size=[round(side / grain) + 2 for side in shape]).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _tags(camera, gps, gimbal, error):
    """EXIF and XMP, as a DJI drone writes them."""
    exif, lens = Image.Exif(), camera.lens
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "DJI", "Synthetic"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = round(
        43.27 * lens.focal / np.hypot(lens.width, lens.height)
    )
    if gps:
        east, north, height = SITE + camera.position + error
        to_degrees = pyproj.Transformer.from_crs(UTM, "EPSG:4326")
        latitude, longitude = (
            (angle // 1, angle * 60 % 60 // 1, round(angle * 3600 % 60, 6))
            for angle in to_degrees.transform(east, north)
        )
        place = {1: "N", 2: latitude, 3: "E", 4: longitude, 5: b"\0", 6: round(height, 4)}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(place)
    if not gimbal:
        return {"exif": exif}
    right, down, forward = camera.rotation
    angles = {
        "Yaw": np.arctan2(forward[0], forward[1]),
        "Pitch": np.arcsin(forward[2]),
        "Roll": np.arctan2(-right[2], -down[2]),
    }
    fields = " ".join(
        f'drone-dji:Gimbal{name}Degree="{np.degrees(angle):+.2f}"' for name, angle in angles.items()
    )
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {fields}/>'
        "</rdf:RDF></x:xmpmeta>"
    )
    return {"exif": exif, "xmp": xmp.encode()}
