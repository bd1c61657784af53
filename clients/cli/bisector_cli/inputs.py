"""A file's items, made ready for a project."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bisector_cli import terminal
from bisector_cli.errors import CommandError
from bisector_cli.files.layout import Layout, Vocabulary

if TYPE_CHECKING:
    from bisector import Schema
    from bisector_cli.files.dataset import Dataset


@dataclass(frozen=True)
class Embedding:
    embed: Annotated[bool, Option("--embed", help="Add a sentence embedding to each text (the embed extra).")] = False
    embed_model: Annotated[
        str | None, Option(metavar="NAME", help="Embed with this ONNX model: a Hugging Face name or a folder.")
    ] = None

    @property
    def wanted(self) -> bool:
        return self.embed or self.embed_model is not None


def read_file(path: Path, layout: Layout, known: Vocabulary) -> "Dataset":
    """Read a file, and tell the user how it was understood."""
    from bisector_cli.files.dataset import read_dataset

    dataset = read_dataset(path, layout, known)
    for line in (dataset.describe(), *dataset.table.notes[:10]):
        terminal.note(line)
    return dataset


def prepare(dataset: "Dataset", embedding: Embedding, schema: "Schema | None", *, stored: bool = True) -> None:
    """Embed the texts if asked, and fit the items to `schema`: that of the project's items so far."""
    if embedding.wanted:
        if dataset.texts is None or dataset.vectors is not None:
            raise CommandError("--embed is for a file of texts without vectors")
        from bisector.embed import DEFAULT_MODEL, Embedder

        embed = Embedder(embedding.embed_model or DEFAULT_MODEL)
        with terminal.progress() as bars:
            bar = bars.add_task("Embedding", total=len(dataset.texts))
            dataset.vectors = embed(dataset.texts, progress=lambda done: bars.update(bar, completed=done))
    if schema is None or not dataset.has_content:
        return
    vectors = dataset.vectors
    # A sparse file is only as wide as its last used column, and a column that no item of the pool uses has no weight.
    if vectors is not None and dataset.is_sparse and schema.width and (vectors.shape[1] < schema.width or not stored):
        vectors.resize(vectors.shape[0], schema.width)
    found = (dataset.texts is not None, 0 if vectors is None else vectors.shape[1])
    if found != (schema.text, schema.width):
        remedy = "pass --embed" if found == (True, 0) and schema.text else "choose the columns by option"
        raise CommandError(
            f"the project's items are {_kind(schema.text, schema.width)}, but the file's are {_kind(*found)}; {remedy}"
        )


def _kind(text: bool, width: int) -> str:
    return " with ".join(["texts"] * text + [f"vectors of {width:,} numbers"] * bool(width))
