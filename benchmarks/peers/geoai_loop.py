"""`msem` through geoai's own tiled inference, in an environment that has geoai-py and onnx.

python geoai_loop.py IMAGE OUTPUT DEVICE
"""

import sys
from pathlib import Path

import torch
from geoai.inference import predict_geotiff

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from fracture_mapper.models.conversion import load_network
from fracture_mapper.models.file import load_model

image, output, device = sys.argv[1:]
network = torch.nn.Sequential(load_network(load_model("msem")), torch.nn.Sigmoid())
predict_geotiff(network, image, output, tile_size=512, overlap=64, device=device, verbose=False)
