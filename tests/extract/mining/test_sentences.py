from hypothesis import given
from hypothesis import strategies as st

from extract.mining.sentences import MAX_SENTENCE_LENGTH, split_sentences
from extract.mining.words import compute_key


def test_spelling_variants_normalize_to_one_key():
    assert compute_key("Injection-Site Haematomas") == compute_key("injection site hematoma")
    assert compute_key("Guillain-Barré") == compute_key("Guillain Barre")
    assert compute_key("Crohn\u2019s disease") == compute_key("Crohn disease")


def test_abbreviation_period_is_not_a_sentence_boundary():
    text = "It is active against E. coli (e.g. Strain K). Rash occurred."
    assert list(split_sentences(text)) == ["It is active against E. coli (e.g. Strain K).", "Rash occurred."]


def test_sentence_is_split_at_max_length():
    assert max(map(len, split_sentences("nausea, " * 5000))) <= MAX_SENTENCE_LENGTH


@given(st.text())
def test_sentences_are_substrings_of_their_text(text):
    assert all(sentence in text for sentence in split_sentences(text))


def test_concatenated_footnote_starts_a_sentence():
    assert list(split_sentences("RashIncludes hives. Pain")) == ["Rash", "Includes hives.", "Pain"]
