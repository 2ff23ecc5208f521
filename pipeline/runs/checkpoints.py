"""The checkpoint of an unfinished training: one safetensors file beside the run, with JSON metadata."""

import zlib
from time import perf_counter
from typing import Any

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from models.training.loop import EpochRecord, TrainingState
from pipeline.errors import InputError
from pipeline.execution.progress import print_message
from pipeline.storage.outputs import CHECKPOINT_SUFFIX, StagedOutput

MAX_TIME_FRACTION = 0.02  # of the training time, for writing checkpoints
ASSUMED_BYTES_PER_SECOND = 500e6  # predicts the duration of the first write


class _CheckpointMetadata(BaseModel):
    inputs: dict[str, Any]
    stop_epoch: int | None
    curve: list[EpochRecord]
    checksum: int


class CheckpointFile:
    """A final run trains twice, and `stop_epoch` is None in the first of the two trainings."""

    def __init__(self, staged_output: StagedOutput, manifest: dict[str, Any], resume: bool) -> None:
        """Load the file if `resume` is set. `manifest` has the keys of run.json that fix the weights."""
        staging_directory = staged_output.directory.parent
        self.path = staging_directory.with_suffix(CHECKPOINT_SUFFIX)
        self.partial_path = staging_directory / self.path.name
        self.inputs = {
            "the model": manifest["model"],
            "--final": manifest["final"],
            "the version of dailymed-kg": manifest["package_version"],
            **{f"the digest of the {name}": digest[:12] for name, digest in manifest["inputs"].items()},
            **{f"the setting {key}": value for key, value in manifest["settings"].items()},
        }
        self.stop_epoch: int | None = None
        self.stored_state: TrainingState | None = None
        self.start_time, self.total_write_seconds, self.last_write_seconds = perf_counter(), 0.0, 0.0
        if resume and self.path.exists():
            self._load_state()
        elif resume:
            print_message(f"There is no checkpoint {self.path}, so training starts at the first epoch.")
        elif self.path.exists():
            print_message(f"Training starts again. To continue from {self.path}, interrupt and add --resume.")

    def _load_state(self) -> None:
        """Set `stored_state` and `stop_epoch` from the file, which must have the same `inputs`."""
        remedy = "Train without --resume to start again."
        try:
            with safe_open(self.path, "pt") as file:
                metadata = _CheckpointMetadata.model_validate_json((file.metadata() or {}).get("state", ""))
                tensors = file.get_tensors()
        except (SafetensorError, ValidationError) as error:
            raise InputError(f"{self.path} is damaged. {remedy}") from error
        if metadata.checksum != _compute_checksum(tensors):
            raise InputError(f"{self.path} is damaged. {remedy}")
        for name, value in self.inputs.items():
            if (stored_value := metadata.inputs.get(name)) != value:
                raise InputError(
                    f"Cannot resume from {self.path}: {name} has changed from {stored_value} to {value}. "
                    + remedy
                )
        self.stop_epoch, self.stored_state = metadata.stop_epoch, TrainingState(metadata.curve, tensors)

    def delete_saved_state(self) -> None:
        """Delete the file if `save_state` wrote it."""
        if self.total_write_seconds:
            self.path.unlink(missing_ok=True)

    def pop_state(self, stop_epoch: int | None) -> TrainingState | None:
        """Begin the training that ends at `stop_epoch`, and return its stored state, if any."""
        state = self.stored_state if stop_epoch == self.stop_epoch else None
        self.stop_epoch, self.stored_state = stop_epoch, None
        return state

    def save_state(self, state: TrainingState) -> None:
        """Replace the file with `state`, unless writing would exceed `MAX_TIME_FRACTION` of the time."""
        byte_count = sum(tensor.nbytes for tensor in state.tensors.values())
        expected_seconds = self.last_write_seconds or byte_count / ASSUMED_BYTES_PER_SECOND
        write_time = perf_counter()
        if self.total_write_seconds + expected_seconds > MAX_TIME_FRACTION * (write_time - self.start_time):
            return
        tensors = {name: tensor.cpu().contiguous() for name, tensor in state.tensors.items()}
        metadata = _CheckpointMetadata(
            inputs=self.inputs,
            stop_epoch=self.stop_epoch,
            curve=state.curve,
            checksum=_compute_checksum(tensors),
        )
        try:
            save_file(tensors, self.partial_path, {"state": metadata.model_dump_json()})
        except SafetensorError as error:  # safetensors wraps the OSError of a full disk
            raise InputError(f"{self.path} cannot be written: {error}.") from error
        self.partial_path.replace(self.path)
        self.last_write_seconds = perf_counter() - write_time
        self.total_write_seconds += self.last_write_seconds


def _compute_checksum(tensors: dict[str, Tensor]) -> int:
    """Return a checksum of the values of `tensors`, which safetensors does not verify."""
    return sum(zlib.crc32(tensor.numpy().data) for tensor in tensors.values())
