"""Where a module runs, and how it gets there from its weights."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch

Module = TypeVar("Module", bound=torch.nn.Module)
Weights = dict[str, np.ndarray]
_CPU = torch.device("cpu")
# torch has one stream for the process, so threads, such as a Dask worker's, must take turns.
_TORCH_STREAM = threading.RLock()


def resolve_device(device: Any) -> torch.device:
    """Return the device that a ``device`` parameter asks for."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        resolved = None
    if resolved is None or resolved.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', got {device!r}.")
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device!r}, but torch finds no such GPU. Use device='auto'.")
    return resolved


def predicting_device(device: Any) -> torch.device:
    """Return the CPU if a model's GPU is absent, so that it predicts on any machine."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    kind, _, number = str(device).partition(":")
    is_absent = kind == "cuda" and number.isdecimal() and int(number) >= torch.cuda.device_count()
    return resolve_device("cpu" if is_absent else device)


@contextlib.contextmanager
def seeded(seed: int, device: torch.device = _CPU) -> Iterator[None]:
    """Seed torch for one fit, and leave the caller's streams as they were."""
    on_gpu = device.type == "cuda"
    with _TORCH_STREAM, torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def loaded(module: Module, weights: Weights) -> Module:
    """Give a module these weights."""
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return module


def restore(module: Callable[[], Module], weights: Weights, device: torch.device) -> Module:
    """Rebuild a trained module for prediction.

    It works in double precision, so that rounding does not show a patient's batch.
    """
    with seeded(0):
        restored = module()
    return loaded(restored, weights).to(device, torch.float64).eval()
