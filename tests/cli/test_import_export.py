import csv
import json
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from bisector import Answer
from tests.support.data import SHARED, needs_data

FORMATS = ["csv", "tsv", "xlsx", "jsonl", "json", "parquet"]
REVIEWS = (
    "text,label\nlovely food,good\nlovely place,good\nawful food,bad\nawful staff,bad\nlovely staff,\nawful place,\n"
)
AWKWARD = [
    *("=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "''=1", "'plain", "-1", "007", "1.0"),
    *(
        "  padded ",
        'a "quote", a; b',
        "two\r\nlines\n",
        "\x1b[2J\x00",
        "_x000D_",
        "<r>x</r>",
        "NA",
        "[1]",
        "日本語 👩‍🎨",
    ),
]


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def state(project, view="current"):
    items, info = project.items(), project.info()
    vectors = items.vectors
    if hasattr(vectors, "indptr"):
        vectors = sparse.csr_array((vectors.data, vectors.indices, vectors.indptr), vectors.shape).toarray()
    records = {
        (each.id, frozenset(each.classes), each.action, each.annotator, each.review) for each in project.records(view)
    }
    return items.ids, items.texts, vectors is None or vectors.tolist(), records, info.schema, info.settings.multi_label


def check_round_trip(bisector, client, name, suffix, *options):
    before, history = state(client.project(name)), client.project(name).records("history")
    bisector("export", name, f"out.{suffix}", *options)
    bisector("import", f"{name}-{suffix}", f"out.{suffix}")
    assert state(client.project(f"{name}-{suffix}")) == before
    bisector("import", name, f"out.{suffix}")
    assert (state(client.project(name)), client.project(name).records("history")) == (before, history)


@needs_data
@pytest.mark.parametrize(
    ("file", "items", "first", "labels"),
    [
        ("asreview_generic_semicolon.csv", 2, "Title of reference\n\nBACKGROUND: Lorem", {}),
        ("asreview_generic_tab.tsv", 2, "Title of reference\n\nBACKGROUND: Lorem", {}),
        ("asreview_missing_values.csv", 4, "Title of reference", {}),
        ("doccano_classification.jsonl", 100, "Paracetamol", {"Medicine": 52, "Disease": 48}),
        ("doccano_example.xlsx", 3, "exampleA", {"positive": 1, "negative": 1}),
        ("labelstudio_movie_reviews.json", 20, "This movie was absolutely", {"Positive": 10, "Negative": 10}),
        ("labelstudio_sentiment.csv", 30, "The product arrived", {"Positive": 17, "Negative": 13}),
        ("libsvm_heart_scale", 270, None, {"1": 120, "-1": 150}),
        ("spreadsheet_blank_rows.csv", 30, "Yeah, this product", {"Positive": 13, "Negative": 17}),
    ],
)
def test_real_files_import_and_round_trip(bisector, client, name, file, items, first, labels):
    bisector("import", name, SHARED / "files" / file)
    project = client.project(name)
    assert len(project.ids()) == items
    assert first is None or project.items().texts[0].startswith(first)
    assert Counter(project.labels().values()) == labels
    for suffix in ("csv", "xlsx", "jsonl", "parquet"):
        check_round_trip(bisector, client, name, suffix)


@pytest.mark.parametrize("suffix", FORMATS)
def test_awkward_text_round_trips_as_id_text_class_and_annotator(bisector, client, name, suffix):
    project = client.create_project(name)
    names = [each for each in AWKWARD if each.isprintable() and each == each.strip()]
    project.add([*names, *map(str, range(100, 100 + len(AWKWARD))), "blank"], texts=[*names, *AWKWARD, ""])
    project.submit([Answer(each, each, annotator=each) for each in names])
    check_round_trip(bisector, client, name, suffix, "--predictions")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize("kind", ["dense", "sparse", "embedded"])
def test_vectors_and_sets_of_classes_round_trip(bisector, client, name, suffix, kind):
    vectors = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32) * np.float32([1, 1e-9, 1e9, 0])
    project = client.create_project(name, multi_label=True)
    texts = list("abcdef") if kind == "embedded" else None
    project.add(range(6), texts=texts, vectors=sparse.csr_array(vectors) if kind == "sparse" else vectors)
    project.label({0: ["a, b", "c"], 1: ["c"], 2: []})
    check_round_trip(bisector, client, name, suffix, "--probabilities")


def test_each_annotators_answers_round_trip(bisector, client, name):
    project = client.create_project(name)
    project.add(range(4), texts=list("abcd"))
    project.label({0: "x", 1: "x"}, annotator="first")
    project.label({0: "y", 1: "y"}, annotator="second")
    project.label({1: "y"}, annotator="lead", review=True)
    project.skip([2], annotator="first")
    check_round_trip(bisector, client, name, "csv", "--each-annotator")
    assert "--each-annotator" in bisector("export", name, "settled.csv").err
    assert [row["label_status"] for row in rows("settled.csv")] == ["tied", "reviewed", "unlabelled", "unlabelled"]


def test_no_exported_cell_is_a_formula(bisector, client, name):
    client.create_project(name).add(range(len(AWKWARD)), texts=AWKWARD)
    bisector("export", name, "out.csv")
    assert [row["text"] for row in rows("out.csv") if row["text"].lstrip()[0] in "=+-@"] == ["-1"]
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    bisector("export", name, "out.xlsx")
    assert b"<f>" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")


def test_predictions_are_marked_and_never_become_labels(bisector, client, name):
    Path("in.csv").write_text(REVIEWS)
    bisector("import", name, "in.csv")
    bisector("export", name, "out.csv", "--predictions")
    assert [(row["label"], row["label_status"], row["predicted"]) for row in rows("out.csv")][3:] == [
        ("bad", "labelled", ""),
        ("", "predicted", "good"),
        ("", "predicted", "bad"),
    ]
    assert 0.5 <= float(rows("out.csv")[-1]["confidence"]) <= 1
    assert "guesses" in bisector("import", name, "out.csv", "--label-column", "predicted", status=1).err
    Path("edited.csv").write_text(Path("out.csv").read_text().replace('"awful place",,', '"awful place",Bad,'))
    assert "added 0 items and 1 label" in bisector("import", name, "edited.csv").out
    assert Counter(client.project(name).labels().values()) == {"good": 2, "bad": 3}


def test_a_file_imported_twice_changes_nothing_and_a_second_file_adds_to_it(bisector, client, name):
    Path("one.csv").write_text(REVIEWS)
    Path("two.csv").write_text("text,label\nfine wine,GOOD\nlovely food,\n")
    bisector("import", name, "one.csv")
    history = client.project(name).records("history")
    assert "added 0 items and 0 labels" in bisector("import", name, "one.csv").out
    assert client.project(name).records("history") == history
    assert "added 1 item and 1 label" in bisector("import", name, "two.csv").out
    assert sorted(client.project(name).info().classes) == ["bad", "good"]


@pytest.mark.parametrize("items", ["id,text\n1,a\n2,b\n", "id,u,v\n1,.1,.2\n2,.3,.4\n"])
def test_a_file_of_ids_and_labels_alone_labels_the_projects_items(bisector, client, name, items):
    Path("items.csv").write_text(items)
    Path("labels.csv").write_text("ID,Class\n2,x\n")
    Path("stray.csv").write_text("id,label\n1,y\n3,y\n")
    bisector("import", name, "labels.csv", status=1)
    bisector("import", name, "items.csv")
    bisector("import", name, "labels.csv")
    assert "'3'" in bisector("import", name, "stray.csv", status=1).err
    assert client.project(name).labels() == {"2": "x"}
    bisector("export", name, "out.csv", "--no-content", "--predictions")
    assert "added 0 items and 0 labels" in bisector("import", name, "out.csv").out


def test_ids_that_start_again_need_a_prefix(bisector, client, name):
    Path("one.csv").write_text("id,text\n1,a\n")
    Path("two.csv").write_text("id,text\n2,c\n1,b\n")
    bisector("import", name, "one.csv")
    assert "--id-prefix" in bisector("import", name, "two.csv", status=1).err
    bisector("import", name, "two.csv", "--id-prefix", "two-")
    assert client.project(name).ids() == ["1", "two-2", "two-1"]


def test_labels_that_the_service_refuses_take_their_items_back(bisector, client, name):
    Path("good.csv").write_text("id,text,label\n1,a,x\n")
    Path("bad.csv").write_text(f"id,text,label,annotator\n1,a,y,\n2,b,y,{'n' * 600}\n")
    bisector("import", name, "bad.csv", status=1)
    assert name not in client.projects()
    bisector("import", name, "good.csv")
    before = state(client.project(name))
    bisector("import", name, "bad.csv", status=1)
    assert state(client.project(name)) == before


def test_settings_are_taken_at_creation_and_not_changed_by_a_later_import(bisector, client, name, monkeypatch):
    Path("in.csv").write_text(REVIEWS)
    assert (
        "row 4 has the label 'bad'"
        in bisector("import", name, "in.csv", "--class", "good", "--class", "so", status=1).err
    )
    assert "lovely food" in bisector("import", name, "in.csv", "--dry-run").out
    assert name not in client.projects()
    monkeypatch.setenv("BISECTOR_LABEL_BUDGET", "7")
    options = [
        "--strategy",
        "find",
        "--target",
        "good",
        "--model",
        "rbf",
        "--c",
        "2",
        "--class",
        "good",
        "--class",
        "bad",
    ]
    bisector("import", name, "in.csv", *options)
    bisector("import", name, "in.csv", *options)
    settings = client.project(name).info().settings
    assert (settings.strategy, settings.target, settings.classes) == ("find", "good", ["good", "bad"])
    assert (settings.model.kernel, settings.model.c, settings.label_budget) == ("rbf", 2, 7)
    assert "bisector configure" in bisector("import", name, "in.csv", "--strategy", "random", status=1).err


def test_export_replaces_no_file_unasked_and_leaves_no_half_of_one(bisector, client, name):
    client.create_project(name).add(["long"], texts=["x" * 40_000])
    Path("out.xlsx").write_text("mine")
    assert "--overwrite" in bisector("export", name, "out.xlsx", status=1).err
    assert "32,767" in bisector("export", name, "out.xlsx", "--overwrite", status=1).err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.xlsx", "mine")]


def test_predict_keeps_the_files_rows_and_columns(bisector, client, name):
    Path("in.csv").write_text(REVIEWS)
    Path("new.csv").write_text("shop;text\n007;awful wine\n8;lovely wine\n9;awful wine\n")
    bisector("import", name, "in.csv")
    bisector("predict", name, "new.csv", "out.jsonl", "--probabilities")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(each["shop"], each["predicted"]) for each in records] == [("007", "bad"), ("8", "good"), ("9", "bad")]
    assert records[0]["probability_bad"] == records[0]["confidence"]
    assert bisector("predict", name, "new.csv").out.splitlines()[3].split()[:2] == ["3", "good"]
    assert "is the input" in bisector("predict", name, "new.csv", "new.csv", "--overwrite", status=1).err
    assert client.project(name).info().item_count == 6


def test_numeric_columns_are_matched_by_name(bisector, client, name):
    Path("in.csv").write_text("length,y,label\n1,9,short\n2,8,short\n9,1,long\n8,2,long\n")
    Path("other.csv").write_text("Y;weight;Length;label\n9;5;1;short\n1,5;6;8,5;\n")
    Path("lacking.csv").write_text("width,y\n1,2\n")
    bisector("import", name, "in.csv")
    assert [line.split()[1] for line in bisector("predict", name, "other.csv").out.splitlines()[2:]] == [
        "short",
        "long",
    ]
    assert "added 1 item and 0 labels" in bisector("import", name, "other.csv").out
    assert client.project(name).items().vectors[-1].tolist() == [8.5, 1.5]
    assert "lacks the project's columns 'length'" in bisector("import", name, "lacking.csv", status=1).err
    for suffix in ("csv", "jsonl"):
        check_round_trip(bisector, client, name, suffix)
        assert client.project(f"{name}-{suffix}").info().settings.feature_names == ["length", "y"]


def test_sparse_files_of_other_widths_fit_the_project(bisector, client, name):
    Path("a.svm").write_text("1 1:1 5:1\n-1 2:1\n")
    Path("narrow.svm").write_text("1 1:2\n")
    Path("wide.svm").write_text("1 1:1 9:1\n")
    bisector("import", name, "a.svm", "--width", "8")
    bisector("import", name, "narrow.svm")
    assert client.project(name).info().schema.width == 8
    assert "8 numbers" in bisector("import", name, "wide.svm", status=1).err
    assert bisector("predict", name, "wide.svm").out.splitlines()[2].split()[:2] == ["1", "1"]


def test_a_file_that_does_not_fit_the_project_is_told_why(bisector, client, name):
    Path("in.csv").write_text("id,text,label\n1,x,a\n2,y,\n")
    Path("labels.csv").write_text("id,label\n1,a\n2,b\n99,b\n")
    Path("edited.csv").write_text("id,text\n1,z\n")
    bisector("import", name, "in.csv")
    assert "row 4 has the id '99', but" in bisector("import", name, "labels.csv", status=1).err
    assert f"bisector delete {name} --item" in bisector("import", name, "edited.csv", status=1).err
    assert client.project(name).labels() == {"1": "a"}
    Path("narrow.svm").write_text("1 1:1\n")
    Path("wide.svm").write_text("1 9:1\n")
    bisector("import", f"{name}-sparse", "narrow.svm")
    assert "--width" in bisector("import", f"{name}-sparse", "wide.svm", status=1).err


def test_predicting_again_leaves_no_stale_probabilities(bisector, name):
    Path("in.csv").write_text(REVIEWS)
    bisector("import", name, "in.csv")
    bisector("predict", name, "in.csv", "first.csv", "--probabilities")
    assert "'probability_bad'" in bisector("predict", name, "first.csv", "second.json").err
    assert list(json.loads(Path("second.json").read_text())[0]) == ["text", "label", "predicted", "confidence"]
