import itertools
import json
import zipfile

import onnx
import pytest

from fuzz import READERS, SAMPLES, trials
from steer_gym import SteerGymError, export, load_policy

SLOW_TO_READ = ("nav2", "sb3", "onnx")


@pytest.mark.parametrize("reader", READERS)
def test_a_damaged_file_loads_or_gets_a_clear_error(reader, tmp_path):
    assert set(itertools.islice(trials(reader, tmp_path), 40 if reader in SLOW_TO_READ else 150)) == {True, False}


def test_a_model_is_refused_by_its_unpacked_size_or_its_nesting(tmp_path, monkeypatch):
    for module in "sb3_files", "foreign":
        monkeypatch.setattr(f"steer_gym.policies.{module}.MAX_MODEL_BYTES", 1_000_000)
    deep = json.dumps({"policy_class": {":serialized:": ""}, "x": json.loads("[" * 200 + "]" * 200)})
    for name, data in ("packed.zip", " " * 2_000_000), ("deep.zip", deep):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data", data)
    export(SAMPLES / "run", tmp_path / "small.onnx")
    model = onnx.load(tmp_path / "small.onnx")
    model.graph.initializer.add(name="unused", raw_data=bytes(2_000_000))
    onnx.save(model, tmp_path / "whole.onnx")
    onnx.save(model, tmp_path / "beside.onnx", save_as_external_data=True)
    for name in "packed.zip", "deep.zip", "whole.onnx", "beside.onnx":
        with pytest.raises(SteerGymError, match="nested more than 100" if name == "deep.zip" else "limit of 1 MB"):
            load_policy(tmp_path / name, SAMPLES / "scenario.toml")
