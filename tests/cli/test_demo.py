import pytest

from lutsmith import LutsmithError
from lutsmith.cli import demo
from lutsmith.errors import MissingTool
from lutsmith.targets import verifier

from support.samples import UNTUNED, figures, run, saved
from support.tools import need


def test_the_demo_verifies_both_targets_or_says_that_it_could_not(tmp_path, monkeypatch):
    need("cc", "iverilog")
    # The docs' first page runs the demo at its full size.
    monkeypatch.setattr(demo, "_DIGITS", {"table_size": "256B", **UNTUNED})
    monkeypatch.setattr(demo, "_MOTION", demo._MOTION | {"effort": 0.05, "augment": False})
    result = figures("demo", "-o", tmp_path)
    assert result["verified"] == {"c": True, "verilog": True}
    assert result["accuracy"] > 0.75 and result["table_bytes"] <= 256
    assert result["motion"]["verified"] == {"arduino": True} and result["motion"]["accuracy"] > 0.9

    def without_tools(*arguments, **options):
        raise MissingTool("install a simulator")

    monkeypatch.setattr(verifier, "verify", without_tools)
    assert run("demo", "-o", tmp_path).count("NOT verified: install a simulator") == 3


@pytest.mark.parametrize("name", ["data.csv", "model.lut", "motion.lut", "motion/train/mine/0.csv"])
def test_the_demo_keeps_the_users_files(tmp_path, name):
    mine = saved(tmp_path / name, "mine")
    with pytest.raises(LutsmithError, match="would be lost"):
        run("demo", "-o", tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine] and mine.read_text() == "mine"
