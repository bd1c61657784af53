"""Sentence embeddings from a small ONNX model, to send beside texts. Needs the `embed` extra."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bisector.errors import BisectorError, InvalidArgument

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 16


class Embedder:
    """A model by its name on the Hugging Face hub, or in a folder. A text's first `max_tokens` tokens count.

    The model must have `tokenizer.json`, and `onnx/model.onnx` or, in a folder, `model.onnx`.

    `identity` is `NAME@DIGEST`, to keep as a project's `embedding_model`. Given that as `same_as`, the model defaults
    to the one it names, and one with another digest is refused before it is loaded.
    """

    def __init__(self, model: str | PathLike[str] | None = None, max_tokens: int = 256, *, same_as: str = "") -> None:
        try:
            from huggingface_hub import hf_hub_download
            from onnxruntime import InferenceSession
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError as error:
            raise BisectorError(f"embedding needs {error.name}: in a clone, pip install '.[embed]'") from error
        expected_name, _, expected_digest = same_as.rpartition("@")
        name = str(model or expected_name or DEFAULT_MODEL)
        with _loading(name):
            origin, vocabulary, network = _locate(name, hf_hub_download)
            digest = _digest(vocabulary, network, max_tokens)
        self.identity = f"{origin}@{digest}"
        if same_as and digest != expected_digest:
            cause = f"the project's embeddings were made by {same_as!r}, and {self.identity!r} is another model"
            raise InvalidArgument(cause, field="model")
        with _loading(name):
            tokenizer = Tokenizer.from_file(str(vocabulary))
            self._session = InferenceSession(str(network), providers=["CPUExecutionProvider"])
        tokenizer.truncation = Truncation(max_tokens)
        tokenizer.padding = Padding(pad_id=tokenizer.padding.pad_id if tokenizer.padding else 0)
        self._tokenizer = tokenizer.compile()
        # No token is anywhere near this long, so the rest of a text need not even be split.
        self._most_characters = 32 * max_tokens

    def __call__(self, texts: Iterable[str], progress: Callable[[int], object] | None = None) -> NDArray[np.float32]:
        """Unit rows (n, width). `progress` is told how many texts are done so far."""
        if isinstance(texts, str):
            raise InvalidArgument("texts must be a list of strings, not one string", field="texts")
        openings = []
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise InvalidArgument(f"texts[{row}] is a {type(text).__name__}, not a string", field="texts")
            openings.append(text[: self._most_characters])
        # Batches of like lengths waste the least on padding.
        order = np.argsort([len(text) for text in openings], kind="stable")
        vectors = np.empty((len(openings), self._embed([""]).shape[1]), np.float32)
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            vectors[rows] = self._embed([openings[row] for row in rows])
            if progress:
                progress(start + len(rows))
        return vectors

    def _embed(self, texts: list[str]) -> NDArray[np.float32]:
        encodings = self._tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        offered = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        states = self._session.run(None, inputs)[0]
        pooled = np.einsum("ntd,nt->nd", states, mask.astype(np.float32)) if states.ndim == 3 else states
        return np.asarray(pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12), np.float32)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    # The three libraries' errors have no other base in common.
    except Exception as error:
        raise InvalidArgument(f"can't load the embedding model {name!r}: {error}", field="model") from error


def _locate(name: str, download: Callable[[str, str], str]) -> tuple[str, Path, Path]:
    """A name that holds in any working directory, the tokenizer's file, and the network's."""
    folder = Path(name)
    if folder.is_dir():
        nested = folder / "onnx/model.onnx"
        return str(folder.resolve()), folder / "tokenizer.json", nested if nested.exists() else folder / "model.onnx"
    if folder.is_absolute() or name.startswith("."):
        raise FileNotFoundError("there is no such folder")
    return name, Path(download(name, "tokenizer.json")), Path(download(name, "onnx/model.onnx"))


def _digest(vocabulary: Path, network: Path, max_tokens: int) -> str:
    """Covers what decides an embedding, and not where it is kept, so that a copy of a model is the same model."""
    digest = hashlib.sha256(str(max_tokens).encode())
    # A large network keeps its weights beside it, in model.onnx_data or model.onnx.data.
    for path in (vocabulary, network, *sorted(network.parent.glob("model.onnx?data*"))):
        # Reading a pipe or a device might never end.
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path.name}")
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
