"""Reading labelling configs and annotations. These tests need no Label Studio."""

import pytest

from bisector_label_studio.errors import ConnectorError
from bisector_label_studio.form import Form
from bisector_label_studio.studio import Studio
from tests.support.label_studio import config, result

TEXT = '<Text name="text" value="$text"/>'
CHOICES = '<Choices name="topic" toName="text"><Choice value="a"/><Choice value="b"/></Choices>'


def form(*tags, **options):
    return Form.parse(f"\n<View>{''.join(tags)}</View>", **options)


def test_a_choice_goes_by_its_alias():
    parsed = form(TEXT, '<Choices name="topic" toName="text"><View><Choice value="Yes" alias="y"/></View></Choices>')
    assert (parsed.classes, parsed.multi_label) == (("y",), False)


@pytest.mark.parametrize(
    ("tags", "data", "text"),
    [
        (f'<Header value="Read this"/><Header value="$title"/>{TEXT}', {"title": "T", "text": "body"}, "T\nbody"),
        (
            '<Text name="text" value="Re: $mail.subject, $parts[1]"/>',
            {"mail": {"subject": "S"}, "parts": [1, 2]},
            "S\n2",
        ),
        ('<Text name="text" value="$Review text"/>', {"Review text": "fine"}, "fine"),
        ('<HyperText name="text" value="$page"/>', {"page": "<style>p{}</style><p>a&amp;b</p><p>c</p>"}, "a&b c"),
        (TEXT, {"text": None}, ""),
        (TEXT, {"other": "x"}, ""),
        (TEXT, {"text": "half \ud83d"}, "half ?"),
        (TEXT, {"text": "𝒳" * 300_000}, "𝒳" * 250_000),
    ],
    ids=range(8),
)
def test_the_text_is_what_annotators_see(tags, data, text):
    assert form(tags, CHOICES).text(data) == text


def test_options_pick_the_control_and_the_fields():
    tags = ['<Image name="text" value="$image"/>', CHOICES, CHOICES.replace("topic", "mood")]
    parsed = form(*tags, choices="mood", text_fields=["caption", "alt"])
    assert (parsed.control, parsed.text({"caption": "a", "alt": "b"})) == ("mood", "a\nb")


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([TEXT], "no Choices tag"),
        ([TEXT, CHOICES.replace("toName", 'perRegion="true" toName')], "no Choices tag"),
        ([TEXT, CHOICES, CHOICES.replace("topic", "mood")], "--choices .* 'topic', 'mood'"),
        ([TEXT, '<Choices name="topic" toName="text" value="$options"/>'], "fixed list"),
        ([TEXT, CHOICES.replace('"a"/>', '"a"><Choice value="c"/></Choice>')], "nested"),
        (['<Image name="text" value="$image"/>', CHOICES], "--text-field"),
        (['<Text name="text" value="$link" valueType="url"/>', CHOICES], "--text-field"),
        (["<Text"], "not valid XML"),
    ],
)
def test_a_config_that_does_not_fit_is_refused_with_the_cause(tags, message):
    with pytest.raises(ConnectorError, match=message):
        form(*tags)


@pytest.mark.parametrize(
    ("annotation", "single", "multiple"),
    [
        (result("b"), ("b",), ("b",)),
        (result("b", "a"), None, ("a", "b")),
        ([{"from_name": "comment", "value": {"text": ["hm"]}}, *result("a")], ("a",), ("a",)),
        ([], None, ()),
        (result("a", "unknown"), None, None),
        (result(["a"]), None, None),
        ([{"from_name": "topic", "value": "a"}, 7], None, None),
    ],
)
def test_only_a_label_that_fits_the_form_counts(annotation, single, multiple):
    assert Form.parse(config("ab")).chosen(annotation) == single
    assert Form.parse(config("ab", "multiple")).chosen(annotation) == multiple


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("http://0.0.0.0:0", "unencrypted"),
        ("localhost:0", "in the form"),
        ("http://me:secret@localhost:0", "in the form"),
    ],
)
def test_an_unsafe_or_malformed_url_is_refused(url, message):
    with pytest.raises(ConnectorError, match=message) as refusal:
        Studio(url, 1, "secret")
    assert "secret" not in str(refusal.value)
