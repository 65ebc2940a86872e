"""One table, saved in the ways that people, Windows and spreadsheets save it, reads the same every time."""

import csv
import gzip
import io
import lzma
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lutsmith.data import Options, load_dataset, read_rows
from lutsmith.data.tabular import delimited
from lutsmith.errors import LutsmithError

from support.samples import readings, saved, trained

TABLE = readings()
TEXT = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = TEXT.splitlines()
TARGET = Options(target="fault")


def lines(*rows):
    return "\n".join(rows) + "\n"


def spaced(line):
    return ", ".join(f'"{cell}"' if "," in cell else cell for cell in next(csv.reader([line])))


def workbook(rows, notes_first=False):
    book = openpyxl.Workbook()
    if notes_first:
        book.active.append(["Read me"])
    sheet = book.create_sheet() if notes_first else book.active
    for row in rows:
        sheet.append([None if pd.isna(cell) else cell for cell in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def zipped(name, text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


CELLS = [list(TABLE), *TABLE.to_numpy().tolist()]
FORMS = {
    "windows.csv": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "excel-utf8.CSV": TEXT.encode("utf-8-sig"),
    "unicode.txt": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "old-mac.csv": TEXT.replace("\n", "\r"),
    "decomposed.csv": unicodedata.normalize("NFD", TEXT),
    "no-last-newline.csv": TEXT.rstrip(),
    "german.csv": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted-commas.csv": TABLE.to_csv(index=False, decimal=","),
    "pipes.txt": TABLE.to_csv(index=False, sep="|"),
    "spaces.dat": TABLE.to_csv(index=False, sep=" ", na_rep="NA"),
    "all-quoted.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "question-marks.csv": TABLE.to_csv(index=False, na_rep=" ?"),
    "errors.csv": TABLE.to_csv(index=False, na_rep="#DIV/0!"),
    "spaced.csv": lines(*map(spaced, [HEADER, *LINES])),
    "title.csv": lines("Line 4 readings", "", HEADER, *LINES),
    "padded-title.csv": lines("Line 4 readings,,,,", "Exported,2024-01-31,,,", ",,,,", HEADER, *LINES),
    "sep-line.csv": lines("sep=,", HEADER, *LINES),
    "group-names.csv": lines("sensors,sensors,sensors,sensors,", HEADER, *LINES),
    "units.csv": lines(HEADER, "°C,1/min,,mm,", *LINES),
    "dashes.csv": lines(HEADER, "-,-,,-,", *LINES),
    "gaps.csv": lines(HEADER, "", *LINES[:9], "  ", ",,,,", *LINES[9:], ",,,,", ""),
    "concatenated.csv": lines(HEADER, *LINES[:50], HEADER, *LINES[50:]),
    "total.csv": lines(HEADER, *LINES, "Total,234567,,1.5,"),
    "footer.csv": lines(HEADER, *LINES, "Source: line 4"),
    "trailing.csv": lines(*(line + "," for line in [HEADER, *LINES])),
    "trailing-in-rows.csv": lines(HEADER, *(line + "," for line in LINES)),
    "pandas-index.csv": TABLE.to_csv(),
    "r-row-names.csv": TABLE.to_csv(index_label=False),
    "thousands.csv": TABLE.assign(rpm=TABLE.rpm.map("{:,}".format)),
    "typed.csv": TEXT.replace(",dry,", ", Dry ,", 2).replace(",bearing\n", ",BEARING.\n", 2),
    "table.csv.gz": gzip.compress(TEXT.encode()),
    "table.csv.xz": lzma.compress(TEXT.encode()),
    "commented-header.csv": "# " + TEXT,
    "commented-header.dat": "# " + TABLE.iloc[:, [1, 0, 2, 3, 4]].to_csv(index=False, sep=" ", na_rep="NA"),
    "power-cut.csv": TEXT + "61.5,90",
    "table.zip": zipped("export/table.csv", TEXT),
    "table.parquet": TABLE.to_parquet(),
    "table.xlsx": workbook(CELLS),
    "decorated.xlsx": workbook([[], [None, "Line 4"], [], *([None, *row] for row in CELLS)], notes_first=True),
    "text-commas.xlsx": workbook([CELLS[0], *([str(row[0]).replace(".", ","), *row[1:]] for row in CELLS[1:])]),
}


@pytest.fixture(scope="module")
def model():
    return trained(load_dataset(TABLE, TARGET))


def assert_is_the_table(part):
    pd.testing.assert_frame_equal(
        part.rows.astype({"air": str}),
        TABLE.drop(columns="fault"),
        check_dtype=False,
        check_exact=True,
        check_like=True,
    )
    assert part.labels.tolist() == TABLE.fault.tolist()


def test_a_partitioned_parquet_folder_is_one_table(tmp_path, model):
    TABLE.to_parquet(tmp_path / "parts", partition_cols=["air"])
    for part in (load_dataset(tmp_path / "parts", TARGET).train, read_rows(model, tmp_path / "parts", labelled=True)):
        order = np.argsort(TABLE.air.to_numpy(), kind="stable")
        assert part.rows.rpm.tolist() == TABLE.rpm[order].tolist() and part.rows.air.tolist() == sorted(TABLE.air)
        assert part.labels.tolist() == TABLE.fault[order].tolist()


def test_only_a_guessed_code_page_is_pointed_out(tmp_path, caplog):
    for encoding in ("ascii", "utf-8", "cp1252"):
        load_dataset(saved(tmp_path / f"{encoding}.csv", TEXT.encode(encoding, "ignore")))
    assert [message.count("cp1252.csv is not UTF-8") for message in caplog.messages] == [1]


@pytest.mark.parametrize("name", FORMS)
def test_training_and_prediction_read_the_same_values(tmp_path, model, name):
    path = saved(tmp_path / "a [copy] é" / name, FORMS[name])
    assert_is_the_table(load_dataset(path, TARGET).train)
    assert_is_the_table(read_rows(model, path, labelled=True))


@pytest.mark.parametrize("name", ["german.csv", "spaced.csv", "gaps.csv", "concatenated.csv", "errors.csv"])
def test_batches_may_end_anywhere(tmp_path, monkeypatch, model, name):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 97)
    monkeypatch.setattr(delimited, "_CHARACTERS_A_COLUMN", 1)
    path = saved(tmp_path / name, FORMS[name])
    assert_is_the_table(load_dataset(path, TARGET).train)
    assert_is_the_table(read_rows(model, path, labelled=True))


def test_a_cell_of_several_lines_may_straddle_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 50)
    monkeypatch.setattr(delimited, "_CHARACTERS_A_COLUMN", 1)
    labels = np.where(TABLE.fault == "none", 'a "b",\n\nc', "d")
    assert load_dataset(saved(tmp_path / "t.csv", TABLE.assign(fault=labels))).train.labels.tolist() == labels.tolist()


@pytest.mark.parametrize(
    "table",
    [
        TABLE.iloc[:, ::-1],
        TABLE.rename(columns=lambda name: name.upper().replace(" ", "_") + " "),
        TABLE.assign(remark="checked"),
        TABLE.to_csv(index=False, header=False),
    ],
)
def test_columns_match_by_name_or_else_by_position(tmp_path, model, table):
    assert_is_the_table(read_rows(model, saved(tmp_path / "t.csv", table), labelled=True))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("row", [0, 5])
def test_one_row_without_its_label(tmp_path, model, header, row):
    one = TABLE.drop(columns="fault").iloc[[row]]
    path = saved(tmp_path / "t.csv", one.to_csv(index=False, header=header))
    assert np.array_equal(model.scores(read_rows(model, path).rows), model.scores(one))


def test_a_row_of_missing_values_is_a_row(tmp_path, model):
    rows = read_rows(model, saved(tmp_path / "t.csv", lines(HEADER, "NA,NA,NA,NA,NA", LINES[0]))).rows
    assert len(rows) == 2 and rows.iloc[0].isna().all()


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("0,1,2,label", ("0", "1", "2")),
        ("0,1,2,3", ("0", "1", "2")),
        ("400.5,410.5,420.5,7", None),
        (None, None),
    ],
)
def test_headers_of_numbers_are_told_from_data(tmp_path, header, names):
    rows = [f"{a:.2f},{b:.2f},{c:.2f},{int(a > 0)}" for a, b, c in np.random.default_rng(0).normal(size=(40, 3))]
    path = saved(tmp_path / "t.csv", lines(*filter(None, [header]), *rows))
    assert load_dataset(path).schema.names == (names or ("column 1", "column 2", "column 3"))
    assert len(load_dataset(path, Options(header=True)).train) == 40 - (header is None)


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_words_only(tmp_path, header):
    table = TABLE[["air", "fault"]].assign(shift=np.resize(["day", "night"], len(TABLE)))
    assert len(load_dataset(saved(tmp_path / "t.csv", table.to_csv(index=False, header=header))).train) == len(TABLE)


@pytest.mark.parametrize("header", [["doors,seats,boot,verdict"], []])
def test_first_rows_with_words_where_most_have_numbers_are_data(tmp_path, header):
    rows = ["5more,more,big,good", "5more,more,small,bad", *["2,4,small,bad", "4,2,big,good"] * 15]
    assert len(load_dataset(saved(tmp_path / "t.csv", lines(*header, *rows))).train) == 32


def test_a_label_merged_over_rows_belongs_to_each(tmp_path):
    book = openpyxl.Workbook()
    for row in [["kind", "size"], ["nut", 1.5], [None, 2.5], ["bolt", 7.5], [None, 3.5]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("A4:A5")
    book.save(tmp_path / "t.xlsx")
    assert load_dataset(tmp_path / "t.xlsx", Options(target="kind")).train.labels.tolist() == [
        *["nut"] * 2,
        *["bolt"] * 2,
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", HEADER + "\n", "no rows"),
        ("t.csv", lines(HEADER, *LINES[:9], "61.5,900,0.5,none", *LINES[9:]), "line 11 .* has 4 cells"),
        ("t.csv", lines(HEADER, *LINES[:9], "61,5,900,dry,0.5,none", *LINES[9:]), "line 11 .* has 6 cells"),
        (
            "t.csv",
            lines(HEADER, *["61.5,900,dry,0.5,none"] * 9, '1,2,dry,3,"none', "1,2,dry,3,none"),
            "line 11 .* quote",
        ),
        ("t.csv", bytes(range(256)) * 9, "not text"),
        ("t.csv.gz", gzip.compress(TEXT.encode())[:-40], "damaged"),
        ("t.xlsx", FORMS["table.xlsx"][:900], "damaged"),
        ("t.parquet", FORMS["table.parquet"][:900], "damaged"),
        ("t.zip", b"not a zip", "damaged"),
        ("t.pkl", b"", "not data that lutsmith reads"),
        (
            "t.tsv",
            lines("rpm\ttemp (°C)\tair\tdrift\tfault", *["1,234\t5\tdry\t1\tnone", "2,345\t6\tdry\t2\tbearing"] * 5),
            "--decimal",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, model, name, content, message):
    path = saved(tmp_path / name, content)
    for read in (lambda: load_dataset(path), lambda: read_rows(model, path)):
        with pytest.raises(LutsmithError, match=message):
            read()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop(columns="rpm"), "lacks 'rpm'"),
        (pd.concat([TABLE, TABLE.rpm], axis=1), "'rpm' twice"),
        (TABLE.iloc[:, :3].to_csv(index=False, header=False), "has 3 columns"),
        (TABLE.astype({"rpm": str}).replace({str(TABLE.rpm[2]): "fast"}), "'rpm'.* row 3 has 'fast'"),
        (TABLE.drop(columns="fault"), "no column of labels"),
    ],
)
def test_data_that_does_not_suit_the_model_is_refused(tmp_path, model, table, message):
    with pytest.raises(LutsmithError, match=message):
        read_rows(model, saved(tmp_path / "t.csv", table), labelled=True)
