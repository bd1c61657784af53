"""A project remembers the model that made its embeddings."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from bisector import InvalidArgument
from bisector.embed import DEFAULT_MODEL, Embedder

hub = pytest.importorskip("huggingface_hub", reason="the embed extra is not installed")


@pytest.fixture(autouse=True)
def files(tmp_path):
    """Three tables, `copy` of the default model, and `other`: as wide, but it reads cat for dog and dog for cat."""
    try:
        network, tokenizer = (hub.hf_hub_download(DEFAULT_MODEL, f) for f in ("onnx/model.onnx", "tokenizer.json"))
    except OSError:
        pytest.skip("the model hub can't be reached")
    for folder in (tmp_path / "copy", tmp_path / "other"):
        folder.mkdir()
        (folder / "model.onnx").symlink_to(network)
        shutil.copyfile(tokenizer, folder / "tokenizer.json")
    swapped = json.loads(Path(tokenizer).read_bytes())
    words = swapped["model"]["vocab"]
    words["cat"], words["dog"] = words["dog"], words["cat"]
    (tmp_path / "other/tokenizer.json").write_text(json.dumps(swapped))
    (tmp_path / "first.csv").write_text("id,text,label\na,a cat,cat\nb,a dog,dog\nc,my cat,cat\nd,my dog,dog\n")
    (tmp_path / "more.csv").write_text("id,text\ne,the cat naps\n")
    (tmp_path / "labels.csv").write_text("id,label\ne,cat\n")


def test_later_commands_use_the_model_from_any_folder(bisector, client, name, tmp_path, monkeypatch):
    bisector("import", name, "first.csv", "--embed-model", "other")
    other, project = Embedder("other"), client.project(name)
    assert project.info().settings.embedding_model == other.identity
    monkeypatch.chdir(tmp_path / "copy")
    bisector("predict", name, "../more.csv", "out.json")
    assert json.loads(Path("out.json").read_text())[0]["predicted"] == "cat"
    bisector("import", name, "../more.csv", "--embed")
    np.testing.assert_allclose(project.items("e").vectors, other(["the cat naps"]), atol=1e-6)
    assert "0 items and 1 label" in bisector("import", name, "../labels.csv").out
    bisector("export", name, "all.parquet")
    assert "0 items and 0 labels" in bisector("import", name, "all.parquet").out


def test_another_model_is_refused_and_a_copy_is_not(bisector, client, name, tmp_path):
    bisector("import", name, "first.csv", "--embed")
    before = client.project(name).info()
    for command in (["import", name, "more.csv"], ["predict", name, "more.csv", "out.csv"]):
        error = bisector(*command, "--embed-model", "other", status=1).err
        assert f"'{DEFAULT_MODEL}@" in error
        assert f"'{tmp_path / 'other'}@" in error
    assert client.project(name).info() == before
    assert not Path("out.csv").exists()
    assert "added 1 item" in bisector("import", name, "more.csv", "--embed-model", "copy").out
    assert client.project(name).info().settings == before.settings


def test_a_remembered_folder_must_still_hold_the_model(bisector, name):
    bisector("import", name, "first.csv", "--embed-model", "other")
    Path("other").rename("moved")
    assert "no such folder; pass a copy" in bisector("predict", name, "more.csv", status=1).err
    shutil.copytree("copy", "other", symlinks=True)
    assert "is another model" in bisector("predict", name, "more.csv", status=1).err
    Path("other/model.onnx").unlink()
    os.mkfifo("other/model.onnx")
    assert "there is no file model.onnx" in bisector("predict", name, "more.csv", status=1).err
    bisector("predict", name, "more.csv", "--embed-model", "moved")


def test_the_digest_covers_separate_weights_and_the_token_limit(tmp_path):
    identity = Embedder(tmp_path / "copy").identity
    with pytest.raises(InvalidArgument, match="is another model"):
        Embedder(max_tokens=8, same_as=identity)
    (tmp_path / "copy/model.onnx_data").write_bytes(b"weights")
    with pytest.raises(InvalidArgument, match="is another model"):
        Embedder(same_as=identity)


def test_a_project_that_knows_no_model_learns_it_from_an_import_that_succeeds(bisector, client, name):
    project, embedder = client.create_project(name), Embedder()
    project.add(["a"], texts=["not the file's text"], vectors=embedder(["not the file's text"]))
    for options in ([], ["--embed"]):
        assert "name the model with --embed-model" in bisector("import", name, "more.csv", *options, status=1).err
    bisector("import", name, "first.csv", "--embed-model", DEFAULT_MODEL, status=1)
    assert project.info().settings.embedding_model == ""
    bisector("import", name, "more.csv", "--embed-model", DEFAULT_MODEL)
    assert project.info().settings.embedding_model == embedder.identity
    bisector("configure", name, "--reset", "embedding-model")
    assert project.info().settings.embedding_model == ""


def test_a_project_of_plain_texts_takes_no_embeddings(bisector, name):
    bisector("import", name, "first.csv")
    assert "but the project's items are texts\n" in bisector("import", name, "more.csv", "--embed", status=1).err


def test_the_stored_name_is_checked_and_stays_text(bisector, client, name):
    with pytest.raises(InvalidArgument, match="expected NAME@DIGEST"):
        client.create_project(name, embedding_model=DEFAULT_MODEL)
    client.create_project(name, embedding_model="/\x1b[2J[bold]@" + "0" * 16)
    for shown in (bisector("configure", name).out, bisector("import", name, "more.csv", status=1).err):
        assert r"/\x1b[2J[bold]" in shown
        assert "\x1b" not in shown
