"""A write that is interrupted leaves all the old files or all the new ones."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from quick_study import study

from skgraph.files import whole_file, whole_folder


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def write(folder, content, **options):
    with whole_folder(folder, **options) as new:
        for name in "abc":
            (new / name).write_bytes(content)


@pytest.mark.parametrize("failing", range(7))
def test_a_fault_at_any_move_restores_the_old_files(failing, tmp_path, monkeypatch):
    write(tmp_path, b"old")
    (tmp_path / "stale").write_bytes(b"old")
    (tmp_path / "mine").write_bytes(b"mine")
    before, real, calls = contents(tmp_path), Path.replace, iter(range(99))

    def replace(source, target):
        if next(calls) == failing:
            raise KeyboardInterrupt
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, b"new", retiring=["stale"])
    assert contents(tmp_path) == before
    write(tmp_path, b"new", retiring=["stale"])
    assert contents(tmp_path) == dict.fromkeys("abc", b"new") | {"mine": b"mine"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_study_that_does_not_fit_the_disk_leaves_the_earlier_one(
    cohort, tmp_path, blank_pictures
):
    import resource

    study(*cohort).write(tmp_path)
    before, later = contents(tmp_path), study(*cohort, cv=3)
    assert len(before["results.csv"]) < 10_000 < len(before["report.html"])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            later.write(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_the_next_run_removes_what_a_killed_embed_left(tmp_path):
    script = """if True:
        import os, sys, skgraph as sg, skgraph.embedding._embed as module
        module.save = lambda *given: os._exit(9)
        histories = sg.make_histories(20, random_state=0)[0]
        sg.embed(histories, embedder="wl", out="vectors.csv", save_model="model")"""
    assert subprocess.run([sys.executable, "-Wignore", "-c", script], cwd=tmp_path).returncode == 9
    assert len(list(tmp_path.glob(".*/**/vectors.csv"))) == 1
    with whole_file(tmp_path / "vectors.csv") as path:
        path.write_text("again")
    assert os.listdir(tmp_path) == ["vectors.csv"]


def test_a_run_that_is_alive_is_left_alone(tmp_path):
    with whole_file(tmp_path / "first") as path:
        path.write_bytes(b"1")
        write(tmp_path, b"2")
    assert contents(tmp_path) == dict.fromkeys("abc", b"2") | {"first": b"1"}
    with whole_folder(tmp_path, alone=True), pytest.raises(ValueError, match="Another run"):
        write(tmp_path, b"3", alone=True)
