"""Sentence embeddings from a small ONNX model, to send beside texts. Needs the `embed` extra."""

from collections.abc import Callable, Iterable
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
    """

    def __init__(self, model: str | PathLike[str] = DEFAULT_MODEL, max_tokens: int = 256) -> None:
        try:
            from huggingface_hub import hf_hub_download
            from onnxruntime import InferenceSession
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError as error:
            raise BisectorError(f"embedding needs {error.name}: pip install 'bisector[embed]'") from error
        try:
            if (folder := Path(model)).is_dir():
                vocabulary = str(folder / "tokenizer.json")
                network = str(nested if (nested := folder / "onnx/model.onnx").exists() else folder / "model.onnx")
            else:
                vocabulary = hf_hub_download(str(model), "tokenizer.json")
                network = hf_hub_download(str(model), "onnx/model.onnx")
            tokenizer = Tokenizer.from_file(vocabulary)
            self._session = InferenceSession(network, providers=["CPUExecutionProvider"])
        # The three libraries' errors have no other base in common.
        except Exception as error:
            raise InvalidArgument(f"can't load the embedding model {str(model)!r}: {error}", field="model") from error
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
        states = self._session.run(None, {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()})[
            0
        ]
        pooled = np.einsum("ntd,nt->nd", states, mask.astype(np.float32)) if states.ndim == 3 else states
        return np.asarray(pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12), np.float32)
