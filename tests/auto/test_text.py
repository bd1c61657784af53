import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from bisector_core.features.text import Vocabulary, words, words_and_fragments


def similarities(texts, terms_of=words):
    terms = terms_of(texts)
    rows = Vocabulary.fit(terms).encode(terms)
    return (rows @ rows.T).toarray()


@pytest.mark.parametrize(("count", "least"), [(40, 1), (300, 2)])
def test_it_agrees_with_scikit_learn(count, least):
    rng = np.random.default_rng(count)
    texts = [", ".join(f"Word{n}" for n in rng.zipf(1.3, rng.integers(30))) for _ in range(count)]
    rows = TfidfVectorizer(sublinear_tf=True, min_df=least).fit_transform(texts)
    np.testing.assert_allclose(similarities(texts), (rows @ rows.T).toarray(), atol=1e-5)


def test_columns_are_sorted_and_distinct():
    terms = words_and_fragments([" ".join(f"w{n % 150}" for n in range(400)), "", "w7 w3 w7"])
    rows = Vocabulary.fit(terms).encode(terms)
    assert all(np.all(np.diff(rows[[row]].indices) > 0) for row in range(3))


@pytest.mark.parametrize(
    ("text", "related", "unrelated"),
    [
        ("我想订一张机票", "机票多少钱", "今天天气很好"),
        ("明日の天気はどう", "天気予報", "チケット"),
        ("ฉันชอบกินข้าว", "กินข้าวหรือยัง", "ไฟ"),
        ("हिन्दी भाषा", "हिन्दी", "ह न द"),
        ("great 😀", "😀", "😡"),
    ],
)
def test_other_scripts(text, related, unrelated):
    row = similarities([text, related, unrelated])[0]
    assert row[1] > 0.1
    assert row[2] == 0


def test_case_and_unicode_form_make_no_difference():
    assert similarities(["STRASSE Cafe\u0301 ＡＢＣ", "straße café abc"])[0, 1] == pytest.approx(1)


def test_a_word_ends_with_its_text():
    assert list(words(["ab", "cd"]).hashes) == list(words(["ab cd"]).hashes)


def test_fragments_relate_forms_of_a_word_and_tell_orders_apart():
    assert similarities(["cancelled", "cancelling"], words_and_fragments)[0, 1] > 0.4
    assert similarities(["dog bites man", "man bites dog"], words_and_fragments)[0, 1] < 0.9


@pytest.mark.parametrize("text", ["a", "a b c d", "中文字", "a中b文", "😀😀", "abcdef", "$1$2", "\ud800"])
def test_the_densest_texts_fit_the_compiled_buffer(text):
    terms = words_and_fragments([text, text * 150])
    assert terms.offsets[-1] == len(terms.hashes)


def test_a_lead_favours_the_opening():
    vocabulary = Vocabulary.fit(terms := words(["first " + "x " * 100 + "last"]))
    first, last = vocabulary.encode(words(["first", "last"])).indices
    row = vocabulary.encode(terms, lead=10.0).toarray()[0]
    assert row[first] == pytest.approx(2 * row[last], rel=0.01)


def test_empty_and_unknown_texts_are_zero_rows():
    assert Vocabulary.fit(words(["", "?!"])).encode(words(["", "new"])).nnz == 0


@pytest.mark.parametrize(("terms", "weights"), [([], []), ([2, 1], [1, 1]), ([1, 2], [1])])
def test_a_malformed_vocabulary_is_refused(terms, weights):
    with pytest.raises(ValueError, match="vocabulary"):
        Vocabulary(np.array(terms, np.uint64), np.array(weights, np.float32))
