"""A checkpoint is a run's whole state in one safetensors file, so resuming unpickles nothing."""

from __future__ import annotations

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from fracture_mapper.core.job import Job


@dataclass
class TrainingHistory:
    step: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)


def remove_when_done(job: Job, paths: Sequence[Path]) -> None:
    """Checkpoints outlast a job that fails, even if only because its output was locked."""

    def remove(succeeded: bool) -> None:
        for path in paths if succeeded else ():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    job.at_end(remove)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str  # of the recipe and data: another run's state is never resumed

    def save(self, networks: nn.Module, optimiser: Optimizer, history: TrainingHistory) -> None:
        tensors = dict(networks.state_dict())
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
        unfinished = self.path.with_suffix(".partial")
        notes = {"fingerprint": self.fingerprint, "history": json.dumps(asdict(history))}
        save_file({name: value.contiguous() for name, value in tensors.items()}, unfinished, notes)
        unfinished.replace(self.path)

    def restore(self, networks: nn.Module, optimiser: Optimizer) -> TrainingHistory:
        """Load this run's state, if it has been saved."""
        if not self.path.exists():
            return TrainingHistory()
        with safe_open(self.path, "pt") as saved:
            notes = saved.metadata()
        if notes["fingerprint"] != self.fingerprint:
            return TrainingHistory()
        tensors = load_file(self.path)
        parameters = [p for group in optimiser.param_groups for p in group["params"]]
        states: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key in [key for key in tensors if key.startswith("optimiser.")]:
            _, index, name = key.split(".")
            value, parameter = tensors.pop(key), parameters[int(index)].detach()
            # The fused optimiser needs each moment laid out in memory like its parameter.
            states[int(index)][name] = parameter.clone().copy_(value) if value.dim() else value
        networks.load_state_dict(tensors)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": states})
        return TrainingHistory(**json.loads(notes["history"]))
