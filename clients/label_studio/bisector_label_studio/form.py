"""A project's labelling config: which text annotators see, and which choices they have."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import Any
from xml.etree import ElementTree

from bisector_label_studio.errors import ConnectorError

# At four bytes a character, this is the service's limit on a text.
_LONGEST_TEXT = 250_000
_VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[\d+\])*)")


@dataclass(frozen=True)
class Source:
    """A tag's `value`, such as "$title: $body", and whether what it shows is HTML."""

    template: str
    html: bool = False

    def text(self, data: dict[str, Any]) -> str:
        # A column name may hold spaces or dots.
        whole = self.template.removeprefix("$")
        values = [data[whole]] if whole in data else [_lookup(data, path) for path in _VARIABLE.findall(self.template)]
        text = "\n".join(_as_text(value) for value in values if value is not None)
        return _Visible.text(text) if self.html else text


@dataclass(frozen=True)
class Form:
    """`control` and `target` are the names of the Choices tag and of the tag that it is about."""

    control: str
    target: str
    classes: tuple[str, ...]
    multi_label: bool
    sources: tuple[Source, ...]

    @classmethod
    def parse(cls, config: str, choices: str | None = None, text_fields: Sequence[str] = ()) -> "Form":
        """`choices` names the Choices tag where there are several; `text_fields` replace the texts shown."""
        try:
            view = ElementTree.fromstring(config.strip())
        except ElementTree.ParseError as error:
            raise ConnectorError(f"the labelling config is not valid XML: {error}") from None
        control = _control(view, choices)
        name = control.get("name", "")
        if "$" in control.get("value", ""):
            raise ConnectorError(f"the choices of {name!r} come from each task's data; Bisector needs a fixed list")
        if control.find(".//Choice/Choice") is not None:
            raise ConnectorError(f"the choices of {name!r} are nested; Bisector needs a flat list")
        # An annotation holds a choice's alias, if it has one.
        classes = tuple(dict.fromkeys(tag.get("alias") or tag.get("value", "") for tag in control.iter("Choice")))
        if not classes:
            raise ConnectorError(f"the Choices tag {name!r} has no choices")
        sources = tuple(Source(f"${field}") for field in text_fields) or _sources(view)
        return cls(name, control.get("toName", ""), classes, control.get("choice") == "multiple", sources)

    def text(self, data: dict[str, Any]) -> str:
        text = "\n".join(filter(None, (source.text(data) for source in self.sources)))
        # JSON can carry half of a surrogate pair, which is not text.
        return text[:_LONGEST_TEXT].encode(errors="replace").decode()

    def chosen(self, result: list[Any]) -> tuple[str, ...] | None:
        """An annotation's classes, sorted, or None if it holds no label that fits the form.

        Label Studio stores whatever its API is sent, so nothing about `result` is taken on trust.
        """
        chosen: set[str] = set()
        for region in result:
            if isinstance(region, dict) and region.get("from_name") == self.control:
                value = region.get("value")
                choices = value.get("choices") if isinstance(value, dict) else None
                if not isinstance(choices, list) or not all(choice in self.classes for choice in choices):
                    return None
                chosen.update(choices)
        return tuple(sorted(chosen)) if self.multi_label or len(chosen) == 1 else None

    def result(self, predicted: str | list[str] | None) -> list[Any]:
        """A prediction as Label Studio wants it."""
        classes = [predicted] if isinstance(predicted, str) else predicted or []
        choices = [name for name in classes if name in self.classes]
        region = {"from_name": self.control, "to_name": self.target, "type": "choices", "value": {"choices": choices}}
        return [region] if choices else []


def _control(view: ElementTree.Element, wanted: str | None) -> ElementTree.Element:
    controls = {tag.get("name"): tag for tag in view.iter("Choices") if tag.get("perRegion") != "true"}
    if not controls:
        raise ConnectorError("the labelling config has no Choices tag for the whole task; Bisector classifies texts")
    if wanted is None and len(controls) == 1:
        return next(iter(controls.values()))
    if wanted not in controls:
        names = ", ".join(map(repr, controls))
        raise ConnectorError(f"pass --choices with the name of one of the labelling config's Choices tags: {names}")
    return controls[wanted]


def _sources(view: ElementTree.Element) -> tuple[Source, ...]:
    tags = [
        tag
        for tag in view.iter()
        if tag.tag in ("Text", "HyperText", "Header") and "$" in tag.get("value", "") and tag.get("valueType") != "url"
    ]
    if all(tag.tag == "Header" for tag in tags):
        raise ConnectorError(
            "the labelling config shows no text from the task itself; pass --text-field with a field of the tasks' data"
        )
    return tuple(dict.fromkeys(Source(tag.get("value", ""), tag.tag == "HyperText") for tag in tags))


def _lookup(data: Any, path: str) -> Any:
    for key in re.findall(r"\w+", path):
        if isinstance(data, list) and key.isdecimal() and int(key) < len(data):
            data = data[int(key)]
        else:
            data = data.get(key) if isinstance(data, dict) else None
    return data


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


class _Visible(HTMLParser):
    """The words that a browser would show."""

    _HIDDEN = ("script", "style")

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._hidden = False

    @classmethod
    def text(cls, html: str) -> str:
        parser = cls()
        parser.feed(html)
        parser.close()
        return " ".join(" ".join(parser._pieces).split())

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden = tag in self._HIDDEN

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._pieces.append(data)
