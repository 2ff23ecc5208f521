import pytest
from pyoxigraph import Store

from pipeline.export.graph_elements import NAMESPACE_PREFIXES
from pipeline.stages.export import export
from tests.pipeline.outputs import LACTOSE_UNII, SPECIAL_NAMES, add_ring_graph


def run_query(path, query):
    store = Store()
    store.load(path=path)
    return [tuple(term.value for term in row) for row in store.query(query, prefixes=NAMESPACE_PREFIXES)]


@pytest.mark.parametrize("file_name", ["graph.nt", "graph.ttl", "graph.rdf", "graph.jsonld"])
def test_sparql_finds_products_by_unii_and_nci_code(data_directory, tmp_path, file_name):
    for _ in range(2):  # the second export must recognise the digest in each syntax
        export(data_directory / "tables", "rdf", tmp_path / file_name)
    pattern = f"?p kg:inactive_ingredient unii:{LACTOSE_UNII} ; kg:dosage_form ncit:C42998 ; rdfs:label ?name"
    names = {name for (name,) in run_query(tmp_path / file_name, f"SELECT ?name {{ {pattern} }}")}
    assert len(names) == 20
    assert names >= set(SPECIAL_NAMES[::2])


def test_graph_has_kit_parts_possible_ingredients_and_uncoded_ingredients(data_directory, tmp_path):
    path = export(data_directory / "tables", "rdf", tmp_path / "graph.ttl").output_path
    kit_query = f"SELECT ?name ?p {{ ?kit rdfs:label ?name ; kg:has_part [ ?p unii:{LACTOSE_UNII} ] }}"
    assert run_query(path, kit_query) == [("Testkit", NAMESPACE_PREFIXES["kg"] + "may_contain")]
    assert len(run_query(path, 'SELECT ?p { ?p kg:contains_ingredient/rdfs:label "UNCODED FLAVOUR" }')) == 20


def test_false_triples_are_not_in_graph(tmp_path):
    add_ring_graph(tmp_path)
    path = export(tmp_path / "datasets/ring", "rdf", tmp_path / "ring.nt").output_path
    assert run_query(path, "SELECT ?s { ?s ?p ?s }") == []
    assert len(run_query(path, "SELECT ?s { ?s ?p ?o . ?o rdfs:label ?name }")) == 90


def test_mined_triples_have_separate_predicates_and_scores(augmented_dataset, tmp_path):
    path = export(augmented_dataset, "rdf", tmp_path / "graph.ttl").output_path
    stated_query = f"SELECT ?p {{ ?head kg:contains_ingredient unii:{LACTOSE_UNII} ; kg:stands_for ?p }}"
    assert len(run_query(path, stated_query)) == 20
    predicate_query = 'SELECT ?p { ?head rdfs:label "Testol 1" ; ?p [ rdfs:label "PEANUT OIL" ] }'
    assert run_query(path, predicate_query) == [(NAMESPACE_PREFIXES["mined"] + "contains_ingredient",)]
    score_query = "SELECT ?name ?score { ?s rdf:object/rdfs:label ?name ; kg:mining_score ?score }"
    assert dict(run_query(path, score_query)) == {"PEANUT OIL": "0.91", "nausea": "0.95"}
    assert "Human Phenotype Ontology" in path.read_text()


def test_invented_resources_have_separate_namespace(sample_directory, tmp_path):
    path = export(sample_directory / "tables", "rdf", tmp_path / "graph.nt").output_path
    assert {":invented:" in iri for (iri,) in run_query(path, "SELECT ?p { ?p a kg:Product }")} == {True}
    assert "dailymed.nlm.nih.gov" not in path.read_text()
