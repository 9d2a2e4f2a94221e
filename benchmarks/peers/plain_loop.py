"""The plain way to run `msem` over a raster: eager fp32 PyTorch, 512 px tiles, 64 px overlap.

python plain_loop.py IMAGE OUTPUT DEVICE
"""

import sys

import numpy as np
import rasterio
import torch
from rasterio.windows import Window

from fracture_mapper.models.conversion import load_network
from fracture_mapper.models.file import load_model

TILE, OVERLAP = 512, 64

image, output, device = sys.argv[1:]
network = load_network(load_model("msem")).to(device)
with rasterio.open(image) as source, torch.inference_mode():
    total, count = np.zeros((2, *source.shape), np.float32)
    tops, lefts = ([*range(0, side - TILE, TILE - OVERLAP), side - TILE] for side in source.shape)
    for window in (Window(left, top, TILE, TILE) for top in tops for left in lefts):
        tile = torch.from_numpy(source.read((1, 2, 3), window=window))[None].to(device)
        total[window.toslices()] += network(tile).sigmoid()[0, 0].cpu().numpy()
        count[window.toslices()] += 1
    place = {key: source.profile[key] for key in ("width", "height", "crs", "transform")}
with rasterio.open(output, "w", count=1, dtype="uint8", compress="deflate", **place) as out:
    out.write((total / count * 254).astype(np.uint8), 1)
