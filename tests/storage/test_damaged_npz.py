"""An .npz model is refused when it is opened, unless each of its arrays is there and fits."""

from pathlib import Path

import numpy as np
import pytest

import skgraph as sg

MODEL = Path(__file__).parents[1] / "stored" / "embedding-1" / "model.npz"
with np.load(MODEL) as stored:
    ARRAYS = dict(stored)


def require_damaged(arrays, path):
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match="damaged"):
        sg.load(path)


@pytest.mark.slow
def test_a_model_without_any_one_array(tmp_path):
    for name in ARRAYS:
        require_damaged({key: ARRAYS[key] for key in ARRAYS if key != name}, tmp_path / "m.npz")


@pytest.mark.parametrize("group", ["coding", "weights", "heads", "whitening"])
def test_a_model_with_a_wrong_array_or_without_a_group(group, tmp_path):
    names = [name for name in ARRAYS if name.startswith(group)]
    own, path = ARRAYS[names[0]], tmp_path / "m.npz"
    for wrong in (own[:-1], own[None], np.full(own.shape, np.nan)):
        require_damaged(ARRAYS | {names[0]: wrong}, path)
    require_damaged(ARRAYS | {f"{group}/more": own}, path)
    require_damaged({key: ARRAYS[key] for key in ARRAYS if key not in names}, path)
    np.savez(path, **ARRAYS)
    assert len(sg.load(path)) == 2


def test_a_model_cut_at_any_length(tmp_path):
    whole = MODEL.read_bytes()
    for length in [*range(0, len(whole), 101), *range(len(whole) - 60, len(whole))]:
        (tmp_path / "m.npz").write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            sg.load(tmp_path / "m.npz")
