from pathlib import Path

import numpy as np
import pytest

from bisector import InvalidArgument
from bisector.embed import DEFAULT_MODEL, Embedder

hub = pytest.importorskip("huggingface_hub", reason="the embed extra is not installed")


@pytest.fixture(scope="module")
def folder():
    try:
        hub.hf_hub_download(DEFAULT_MODEL, "onnx/model.onnx")
        return Path(hub.hf_hub_download(DEFAULT_MODEL, "tokenizer.json")).parent
    except OSError:
        pytest.skip("the model hub can't be reached")


def test_meaning_counts_and_padding_does_not(folder):
    texts, done = ["The cat sat down", "Shares fell " * 500, "", "A kitten is sitting"], []
    vectors = Embedder()(texts, progress=done.append)
    assert vectors[0] @ vectors[3] > 0.4 > vectors[0] @ vectors[1]
    assert done == [4]
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(Embedder(folder)(texts[:1]), vectors[:1], atol=1e-5)


def test_bad_input(folder, tmp_path):
    embed = Embedder(folder)
    assert embed([]).shape == (0, 384)
    with pytest.raises(InvalidArgument, match=r"texts\[1\]"):
        embed(["a", None])
    with pytest.raises(InvalidArgument, match="can't load"):
        Embedder(tmp_path)
