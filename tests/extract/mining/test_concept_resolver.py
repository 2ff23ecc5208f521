import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.mining.concept_resolver import Concept, ConceptResolver
from extract.mining.concepts import load_concept_resolver
from extract.mining.hpo import load_ontology
from extract.mining.seeds import read_toml


@pytest.fixture(scope="module")
def resolver():
    return load_concept_resolver(())


@pytest.mark.parametrize(
    ("term_id", "spellings"),
    [
        (
            "HP:0001657",
            ["qt prolongation", "prolonged QTc interval", "prolong the QT interval", "ECG QT prolonged"],
        ),
        ("HP:0002018", ["Nausea", "NAUSEA", "severe nausea", "nausea NOS"]),
        ("HP:0031964", ["ALT increased", "elevations in serum ALT levels", "increased SGPT"]),
        ("HP:0001658", ["heart attack", "MI", "acute myocardial infarction"]),
        ("HP:0002014", ["diarrhoea", "loose stools", "worsening of diarrhea"]),
        ("HP:0000822", ["high blood pressure", "hypertension aggravated"]),
        ("HP:0001733", ["necrotizing pancreatitis"]),
    ],
)
def test_spellings_share_hpo_term_and_its_name(resolver, term_id, spellings):
    expected = Concept(load_ontology().names[term_id].lower(), term_id, term_id)
    assert set(map(resolver.resolve_concept, spellings)) == {expected}


@pytest.mark.parametrize(
    "spellings",
    [
        ["injection site pain", "pains at the injection site", "Injection-site pain"],
        ["increased lipase", "lipase elevations", "elevation of serum lipase levels"],
        ["stevens-johnson syndrome", "SJS", "Stevens Johnson Syndrome"],
        ["kidney fistula", "renal fistulas"],
        ["post procedural hemorrhage", "post-procedural haemorrhage", "post procedural bleeding"],
    ],
)
def test_paraphrases_without_hpo_term_share_first_spelling(resolver, spellings):
    assert {resolver.resolve_concept(text)[:2] for text in spellings} == {(spellings[0], None)}


@pytest.mark.parametrize(
    ("text", "excluded_word"),
    [
        ("mucocutaneous candidiasis", "chronic"),
        ("oral candidiasis", "chronic"),
        ("pulmonary infections", "recurrent"),
        ("urinary tract infections", "recurrent"),
        ("neonatal jaundice", "prolonged"),
        ("hyperalgesia", "dysesthesia"),
        ("hypersensitivity", "emotional"),
        ("laryngitis", "subglottic"),
        ("SAD", "sadness"),
        ("tonic-clonic convulsions", "myoclonic"),
    ],
)
def test_concept_is_neither_narrower_nor_another_condition(resolver, text, excluded_word):
    assert excluded_word not in resolver.resolve_concept(text).name


@pytest.mark.parametrize(
    "text", ["scarlet fever", "CNS depression", "heat stroke", "lupus-like arthritis", "TEN"]
)
def test_misleading_last_word_gives_no_code(resolver, text):
    assert resolver.resolve_concept(text).identifier is None


def test_concept_outside_hpo_has_broader_term(resolver):
    assert resolver.resolve_concept("MDD") == ("major depressive disorder", None, "HP:0000716")
    assert resolver.resolve_concept("application site rash") == ("application site rash", None, "HP:0000988")


def test_label_definition_overrides_seed_abbreviation(resolver):
    definitions = {"PE": "premature ejaculation"}
    assert resolver.resolve_concept("PE").name == "pulmonary embolism"
    for text in ("PE", "worsening of PE"):
        assert resolver.resolve_concept(text, definitions).name == "premature ejaculation"


@pytest.mark.parametrize(
    ("text", "definitions", "long_form"),
    [
        ("quorl valve repair (QVR) surgery", {"QVR": "quorl valve repairs"}, "quorl valve repair surgery"),
        ("QVR (quorl valve repair)", {"QVR": "Quorl Valve Repair"}, "quorl valve repair"),
        ("gastrointestinal (GI) toxicity", None, "gastrointestinal toxicity"),
    ],
)
def test_abbreviation_beside_its_long_form_is_not_expanded(resolver, text, definitions, long_form):
    assert resolver.resolve_concept(text, definitions) == resolver.resolve_concept(long_form)


def test_user_concept_renames_all_spellings_and_is_a_code_if_it_has_a_digit():
    user_terms = (("heart attack", "10028596"), ("purple nausea", ""), ("wobbles", "ataxic spell"))
    resolver = ConceptResolver(user_terms, only_texts=["myocardial infarction", "nausea"])
    assert resolver.resolve_concept("MI") == ("10028596", "10028596", "HP:0001658")
    assert resolver.resolve_concept("Wobble") == ("ataxic spell", None, None)
    assert resolver.resolve_concept("purple nausea") == ("purple nausea", None, "HP:0002018")


@pytest.mark.parametrize(
    "text", ["kidney failure", "raised SGOT", "GERD", "haemorrhages", "neuropathies", "colds"]
)
def test_partial_index_agrees_with_full_index(resolver, text):
    assert ConceptResolver(only_texts=[text]).resolve_concept(text) == resolver.resolve_concept(text)


def test_user_terms_of_one_concept_keep_their_codes():
    resolver = ConceptResolver(
        (("convulsion", "C1"), ("seizure", "C2")), only_texts=["seizure", "convulsion"]
    )
    codes = [
        resolver.resolve_concept(text).identifier for text in ("Convulsions", "seizures", "epileptic seizure")
    ]
    assert codes == ["C1", "C2", "C2"]


def test_mappings_name_existing_hpo_terms():
    mappings = read_toml("concepts.toml")
    assert {*mappings["synonyms"], *mappings["narrower"]} <= load_ontology().names.keys()


@given(
    st.lists(
        st.sampled_from(["of", "ALT", "high", "rash", "acute", "(", "'s", "é", "-", "NOS", "3"]), min_size=1
    )
)
def test_any_text_has_named_concept_whose_code_has_hpo_name(resolver, words):
    concept = resolver.resolve_concept(" ".join(words))
    assert concept.name
    assert concept.identifier is None or load_ontology().names[concept.identifier].lower() == concept.name
