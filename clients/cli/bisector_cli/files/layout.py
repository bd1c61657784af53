"""How to read a file, for where its content leaves doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option

Format = Literal["csv", "lines", "xlsx", "json", "parquet", "numpy", "libsvm"]


@dataclass(frozen=True)
class Vocabulary:
    """What the project says about a file before it is read. `multi_label` is None if the file is to decide."""

    classes: Sequence[str] = ()
    multi_label: bool | None = None
    feature_names: Sequence[str] = ()
    # A project that has items can take a file of ids and labels alone.
    has_items: bool = False


@dataclass(frozen=True)
class Layout:
    """What the user said about a file. Whatever is unset is recognised."""

    text_column: Annotated[list[str] | None, Option(metavar="NAME", help="The text. Repeat to join several.")] = None
    label_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="The labels. Repeat for one yes/no column a class.")
    ] = None
    no_labels: Annotated[bool, Option("--no-labels", help="Take no column for the labels.")] = False
    id_column: Annotated[str | None, Option(metavar="NAME", help="The ids. Default: made from the content.")] = None
    id_prefix: Annotated[str, Option(metavar="TEXT", help="Put this before each id.", show_default=False)] = ""
    feature_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column of numbers or vectors. Repeat, or use * as in 'x*'.")
    ] = None
    ignore_column: Annotated[list[str] | None, Option(metavar="NAME", help="A column to leave out. Repeat.")] = None
    unlabelled: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A label that means none, such as NA or -1. Repeat.")
    ] = None
    label_separator: Annotated[str | None, Option(metavar="TEXT", help="What parts the labels in one cell.")] = None
    header_row: Annotated[int | None, Option(min=0, metavar="N", help="The row of column names; 0 if none.")] = None
    delimiter: Annotated[str | None, Option(metavar="CHAR", help="What parts a CSV's cells; 'tab' for a tab.")] = None
    no_quotes: Annotated[bool, Option("--no-quotes", help="Read a CSV's quotation marks as plain text.")] = False
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark.")] = None
    encoding: Annotated[str, Option(metavar="NAME", help="A text file's encoding.")] = "utf-8"
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    input_format: Annotated[Format | None, Option(help="The format, where the file's name doesn't tell.")] = None

    @property
    def named(self) -> list[str]:
        """Every column that an option names."""
        lists = (self.text_column, self.label_column, self.feature_column, self.ignore_column)
        return [name for names in lists for name in names or ()] + ([self.id_column] if self.id_column else [])
