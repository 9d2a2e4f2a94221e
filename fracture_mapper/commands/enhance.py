"""`enhance`: an image after its enhancement steps, on the same grid, and how far it changed."""

from __future__ import annotations

from pathlib import Path

import rasterio

from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.detection.enhancement import enhanced
from fracture_mapper.geometry.grid import slices_within
from fracture_mapper.io.face_tags import passed_on
from fracture_mapper.io.imagery import open_imagery
from fracture_mapper.io.rasters import create_raster
from fracture_mapper.models.enhancement_steps import SETTINGS, luma, parse_steps
from fracture_mapper.papers.psnr_ssim import SSIM_WINDOW, Likeness

_BLOCK, _DENOISED_BLOCK = 1024, 512


def enhance(
    job: Job, image: Path, output: Path, *, method: str, grey: bool, denoise: bool, **given: float
) -> Summary:
    wanted = {"grey": grey, "denoise": denoise, method: method in SETTINGS}
    steps = parse_steps(
        [
            {"step": name} | {key: given[key] for key in SETTINGS[name]}
            for name, chosen in wanted.items()
            if chosen
        ]
    )
    if not steps:
        raise OptionError("--method none leaves nothing to do; add --grey or --denoise.")
    likeness = Likeness()
    with open_imagery(image) as imagery:
        grid, read = imagery.grid, enhanced(imagery.read, imagery.grid, steps)
        colours = {"count": 1} if grey else {"count": 3, "photometric": "rgb"}
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
            create_raster(job.stage(output), grid, dtype="uint8", predictor=2, **colours) as raster,
        ):
            raster.update_tags(**passed_on(imagery.tags, image, output))
            for block in job.track(
                grid.blocks(_DENOISED_BLOCK if denoise else _BLOCK), "Enhancing"
            ):
                around = grid.grown(block, SSIM_WINDOW // 2)
                inside = slices_within(block, around)
                after = read(around)
                likeness.add(imagery.read(around), after, inside)
                rgb = (after.rgb * after.valid[..., None])[inside]
                raster.write(luma(rgb)[None] if grey else rgb.transpose(2, 0, 1), window=block)
                raster.write_mask(after.valid[inside], window=block)
    if not likeness.pixels:
        raise InputError(f"{image} has only nodata; check its alpha band and its nodata value.")
    return {
        "psnr": likeness.psnr,
        "ssim": likeness.ssim,
        "steps": [step.record() for step in steps],
    }
