import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from lutsmith.model import Bits, LutBank
from lutsmith.report.baselines import Entry
from lutsmith.report.page import render
from lutsmith.report.scores import Score

from support.models import BANK_KINDS, integer_inputs, model_of, random_model
from support.samples import QUICK, figures, picture_folder, readings, saved


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def report(tmp_path, data, *options):
    result = figures("report", tmp_path / "m.lut", data, "-o", tmp_path / "r.html", *options)
    return result, Page((tmp_path / "r.html").read_text(encoding="utf-8"))


def rendered(model):
    classes = len(model.labels)
    truth = np.arange(-1, classes)
    return render(model, "m.lut", "rows", [Entry("This model", Score.of(truth, truth * 2 % classes, classes))])


def test_the_training_file_gets_the_held_out_score_and_a_baseline_on_the_same_rows(tmp_path):
    data = saved(tmp_path / "t.csv", readings(400))
    training = figures("train", data, "-o", tmp_path / "m.lut", *QUICK)
    result, page = report(tmp_path, data)
    assert (result["accuracy"], result["rows"]) == (training["accuracy"], 80)
    assert result["baselines"]["boosted_trees"] > 0.9 > result["baselines"]["majority_class"] >= 0.5
    assert "trained on 320 training rows" in page.text and f"{training['accuracy']:.1%}" in page.text
    for heading in ("Confusion matrix", "Each class", "Learning curve", "bytes go", "LUTs go", "temp (°C)"):
        assert heading in page.text


def test_other_data_is_scored_as_evaluate_does_and_training_rows_carry_a_warning(tmp_path):
    train, test = saved(tmp_path / "a.csv", readings()), saved(tmp_path / "b.csv", readings(90, seed=1))
    figures("train", train, "-o", tmp_path / "m.lut", "--holdout", 0, *QUICK)
    result, page = report(tmp_path, test)
    assert result["accuracy"] == figures("evaluate", tmp_path / "m.lut", test)["accuracy"]
    assert "cross-validated" in page.text and "trained on these rows" not in page.text
    assert "trained on 120 training rows" in report(tmp_path, test, "--train", train)[1].text
    assert "trained on these rows" in report(tmp_path, train, "--no-baseline")[1].text


def test_users_text_stays_text_and_the_page_fetches_nothing(tmp_path):
    label, name = "</td><script>alert(1)</script>", '"><img src=x>'
    data = saved(tmp_path / "t.csv", readings().replace({"none": label}).rename(columns={"rpm": name}))
    figures("train", data, "-o", tmp_path / "m.lut", *QUICK)
    page = report(tmp_path, data, "--no-baseline")[1]
    assert label in page.text and name in page.text
    assert not page.links and not page.tags & {"script", "img", "link"}


def test_a_folder_of_pictures_gets_a_map_and_its_recipe(tmp_path):
    data = picture_folder(tmp_path / "pictures", size=(6, 4))
    figures("train", data, "-o", tmp_path / "m.lut", *QUICK)
    result, page = report(tmp_path, data)
    assert "held-out" in result["scored_on"] and "6 wide and 4 high" in page.text
    assert [link[:15] for link in page.links] == ["data:image/png;"]


def test_the_pixel_map_marks_the_pixels_that_are_read():
    bank = LutBank([[0, 1], [0, -1]], np.eye(2, 4, dtype=bool), np.eye(2, dtype=int))
    model = model_of(integer_inputs((2, 3), 0, 255), Bits.on_columns([1, 5, 3], [9, 9, 9]), (bank,), [0, 0], (0, 1))
    png = base64.b64decode(re.search(r'base64,([^"]+)', rendered(model))[1])
    darkness = 255 - np.asarray(Image.open(io.BytesIO(png)).convert("L"))
    assert np.unique(darkness, return_inverse=True)[1].reshape(2, 3).tolist() == [[0, 2, 0], [0, 0, 1]]


@pytest.mark.parametrize(("kind", "classes"), [*((kind, 3) for kind in BANK_KINDS), ("lut", 300)])
def test_any_model_gets_a_page_of_bounded_size(kind, classes):
    html = rendered(random_model(0, [kind], classes=classes))
    assert "(not in training)" in html and len(html) < 50_000
