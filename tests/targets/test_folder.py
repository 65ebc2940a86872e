import json

import pytest

from lutsmith import LutsmithError, export
from lutsmith.targets import folder
from lutsmith.targets.folder import open_export

from support.models import random_model

FIRST, SECOND = random_model(1), random_model(2)


def contents(path):
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_the_manifest_records_the_target_the_options_and_the_model(tmp_path):
    export(FIRST, tmp_path / "new" / "fw", to="arduino", prefix="pump")
    found = open_export(tmp_path / "new" / "fw")
    assert (found.target, found.options.prefix) == ("arduino", "pump")
    assert found.is_of(FIRST) and not found.is_of(SECOND)


def test_the_users_other_files_survive(tmp_path):
    (tmp_path / "main.c").write_text("mine")
    (tmp_path / "model.lut").write_text("also mine")
    export(FIRST, tmp_path)
    export(SECOND, tmp_path, to="arduino")
    assert (tmp_path / "main.c").read_text() == "mine"
    assert (tmp_path / "model.lut").read_text() == "also mine"


@pytest.mark.parametrize("exported_before", [False, True])
def test_a_source_file_of_the_users_stops_the_export_before_any_change(tmp_path, exported_before):
    if exported_before:
        export(FIRST, tmp_path)
    with (tmp_path / "model.c").open("a") as stream:
        stream.write("/* my note */")
    before = contents(tmp_path)
    with pytest.raises(LutsmithError, match=r"model\.c is your own file or has your edits"):
        export(SECOND, tmp_path)
    assert contents(tmp_path) == before


def test_an_edited_example_is_kept_through_later_exports(tmp_path):
    export(FIRST, tmp_path, to="arduino")
    sketch = tmp_path / "examples/Classify/Classify.ino"
    sketch.write_text("mine")
    assert export(SECOND, tmp_path, to="arduino").kept == ("examples/Classify/Classify.ino",)
    assert open_export(tmp_path).is_of(SECOND)
    export(SECOND, tmp_path, to="c")
    assert sketch.read_text() == "mine"


def test_nothing_stale_remains_of_an_earlier_export(tmp_path):
    export(FIRST, tmp_path / "again", to="arduino")
    export(SECOND, tmp_path / "again")
    export(SECOND, tmp_path / "fresh")
    assert contents(tmp_path / "again") == contents(tmp_path / "fresh")
    assert not (tmp_path / "again" / "examples").exists()


def test_a_second_model_does_not_displace_one_with_another_prefix(tmp_path):
    export(FIRST, tmp_path, prefix="pump")
    with pytest.raises(LutsmithError, match="holds another model, 'pump'"):
        export(SECOND, tmp_path, prefix="fan")
    export(FIRST, tmp_path, prefix="renamed")
    assert not (tmp_path / "pump.c").exists()


def test_windows_line_endings_are_no_edit(tmp_path):
    export(FIRST, tmp_path)
    (tmp_path / "model.c").write_bytes((tmp_path / "model.c").read_bytes().replace(b"\n", b"\r\n"))
    assert export(SECOND, tmp_path).kept == ()


def test_a_failed_write_leaves_the_earlier_export_whole(tmp_path, monkeypatch):
    export(FIRST, tmp_path)
    before, replacing = contents(tmp_path), folder.replacing

    def full_at_last(path):
        if path.name == folder.MODEL_COPY:
            raise OSError("No space left on device")
        return replacing(path)

    monkeypatch.setattr(folder, "replacing", full_at_last)
    with pytest.raises(OSError, match="No space"):
        export(SECOND, tmp_path)
    assert contents(tmp_path) == before


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    export(FIRST, tmp_path / "fw")
    (tmp_path / "outside.c").write_bytes((tmp_path / "fw/model.c").read_bytes())
    manifest = json.loads((tmp_path / "fw/lutsmith.json").read_text())
    manifest["files"]["../outside.c"] = manifest["files"]["model.c"]
    (tmp_path / "fw/lutsmith.json").write_text(json.dumps(manifest))
    with pytest.raises(LutsmithError, match="damaged"):
        export(SECOND, tmp_path / "fw")
    assert (tmp_path / "outside.c").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "rust"}, "there is no target 'rust'"),
        ({"prefx": "a"}, "'prefx' is no option"),
        ({"prefix": "../a"}, "must be a letter"),
        ({"prefix": "9a"}, "must be a letter"),
    ],
)
def test_bad_options_write_nothing(tmp_path, options, message):
    with pytest.raises(LutsmithError, match=message):
        export(FIRST, tmp_path / "fw", **options)
    assert not (tmp_path / "fw").exists()


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "fw").write_text("mine")
    with pytest.raises(LutsmithError, match="is a file"):
        export(FIRST, tmp_path / "fw")


@pytest.mark.parametrize(("first", "second"), [("verilog", "c"), ("arduino", "verilog")])
def test_another_kind_of_code_is_never_removed(first, second, tmp_path):
    model = random_model(0)
    files = export(model, tmp_path, first).files
    with pytest.raises(LutsmithError, match=f"holds {first} code, which would be lost"):
        export(model, tmp_path, second)
    assert all((tmp_path / name).is_file() for name in files)
