import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.datasets import open_dataset
from pipeline.errors import InputError
from pipeline.query.predict.inactive_index import InactiveIndex
from pipeline.query.predict.prediction import predict_tails
from pipeline.query.predict.product_facts import ProductFactResolver
from pipeline.query.predict.recipes import build_recipes
from pipeline.runs.store import open_run
from pipeline.stages.filter import FilterSettings, filter_triples
from pipeline.stages.train import train_run
from pipeline.storage.links import Links
from tests.pipeline.query.formulation_labels import (
    HYPROMELLOSE_GRADES,
    build_formulation,
    write_formulation_tables,
)

LUBRICANTS, DISINTEGRANTS = ["MAGNESIUM STEARATE", "STEARIC ACID"], ["CROSPOVIDONE", "CROSCARMELLOSE SODIUM"]
TABLET_FACTS = [("active", "TESTOL HYDROCHLORIDE"), ("form", "TABLET"), ("route", "ORAL")]
FORMAT_1_RUN = Path(__file__).parents[3] / "formats/1/runs/formulations-precedent"


def list_products():
    """Yield tablets with one lubricant, one disintegrant and one grade of hypromellose, and injections."""
    for index in range(24):
        inactives = [
            "TALC",
            LUBRICANTS[index % 2],
            DISINTEGRANTS[index // 2 % 2],
            HYPROMELLOSE_GRADES[index % 3],
        ]
        actives = ["TESTOL HYDROCHLORIDE" if index < 12 else f"ACTIVE {index}"]
        form = "TABLET, COATED" if index > 19 else "TABLET"
        yield (
            ["Acme Labs, Inc.", "Bravo"][index % 2],
            build_formulation(actives, inactives, form, color="GRAY"),
        )
    for active in ("TESTOL SODIUM", "GAMMOL", "ETHINYL DELTOL"):
        yield (
            "Bravo",
            build_formulation([active], ["WATER", "SODIUM HYDROXIDE"], "INJECTION, SOLUTION", "INTRAVENOUS"),
        )


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Return a data directory with the two final runs."""
    directory = write_formulation_tables(tmp_path_factory.mktemp("predict") / "data", list_products())
    filter_triples(directory / "tables", directory / "datasets", FilterSettings(min_tail_count=1))
    for name in ("formulations", "prfreq"):
        run_directory, settings = (
            directory / f"runs/{name}-precedent-final",
            {"epochs": 2, "validate_every": 0},
        )
        train_run(directory / "datasets" / name, "precedent", run_directory, settings=settings, final=True)
    return directory


@pytest.fixture(scope="module")
def run_directory(directory):
    return directory / "runs/formulations-precedent-final"


@pytest.fixture(scope="module")
def inactive_index(run_directory):
    return InactiveIndex(open_run(run_directory).graph.add_unseen_entities([""]))


@pytest.fixture
def project(command, directory):
    Path("data").symlink_to(directory)


def list_scores(result):
    return [(row["tail"], row["score"]) for row in result.rows]


def test_order_of_given_facts_has_no_effect(run_directory):
    facts = [*TABLET_FACTS, ("labeler", "Bravo"), ("color", "GRAY"), ("strength", "500 mg")]
    scores = list_scores(predict_tails(run_directory, given=facts))
    assert scores == list_scores(predict_tails(run_directory, given=facts[::-1]))
    assert scores != list_scores(predict_tails(run_directory, given=TABLET_FACTS))


@pytest.mark.parametrize(
    ("facts", "expected_facts"),
    [
        ({"active": "testol", "form": "tablet"}, "form=TABLET; active=TESTOL HYDROCHLORIDE"),
        ({"active": "testol", "form": "injection"}, "form=INJECTION, SOLUTION; active=TESTOL SODIUM"),
        ({"active": "probol"}, "active=TESTOL HYDROCHLORIDE"),
        ({"active": "testol0002"}, "active=TESTOL HYDROCHLORIDE"),
        ({"active": "gammol and testol"}, "active=GAMMOL; active=TESTOL HYDROCHLORIDE"),
        ({"active": "gammol/zorbinib"}, "active=gammol/zorbinib"),
        ({"active": "deltol"}, "active=deltol"),
        ({"form": "coated tab", "route": "po"}, "form=TABLET, COATED; route=ORAL"),
        ({"form": "iv injection"}, "form=INJECTION, SOLUTION; route=INTRAVENOUS"),
        ({"labeler": "acme", "Colour": "grey"}, "labeler=Acme Labs, Inc.; color=GRAY"),
        ({"strength": "0.5 g"}, "strength=500 mg"),
        ({"inactive": "talc USP"}, "inactive=TALC"),
    ],
)
def test_given_values_are_resolved(directory, run_directory, facts, expected_facts):
    result = predict_tails(run_directory, given=list(facts.items()), links=directory / "links")
    assert f"from these facts alone: {expected_facts}." in str(result)


@pytest.mark.parametrize(
    ("relation", "value", "expected_ending"),
    [
        ("active", "zorbinib", "other facts."),
        ("active", "gamol", 'Did you mean "GAMMOL"?'),
        ("labeler", "Brabo", 'Did you mean "Bravo"?'),
        ("color", "mauve", "other facts."),
        ("shape", "round", "other facts."),
    ],
)
def test_unseen_value_is_answered_with_a_note(run_directory, relation, value, expected_ending):
    result = predict_tails(run_directory, given=[(relation, value), ("route", "intravenous")], top=2)
    assert {row["tail"] for row in result.rows} == {"WATER", "SODIUM HYDROXIDE"}
    (note,) = (note for note in result.summary.splitlines() if note.startswith(f"Training has no {relation}"))
    assert note.endswith(expected_ending)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--given strength=200", "without a unit"),
        ("--given form=tablit", 'no form "tablit". Did you mean "TABLET"'),
        ("--given form=injection --given route=oral", "the form INJECTION, SOLUTION with the route ORAL"),
        ("--given form=injection --given form=tablet", "has both the forms"),
        ("--given active=", "active is empty"),
        ("--given form=tablet --given weight=3", 'no relation "weight"'),
        ("--given form=tablet --complete --relation route", "only the relation inactive"),
        ("x --complete --run prfreq-precedent-final", "needs a run of precedent on formulations"),
    ],
)
def test_invalid_request_produces_one_line_error(command, project, arguments, message):
    assert message in command("predict", *arguments.split(), status=1).stderr


def test_reason_equals_change_of_answer_without_that_given_fact(run_directory):
    facts = [*TABLET_FACTS, ("labeler", "Bravo"), ("active", "GAMMOL"), ("inactive", "CROSPOVIDONE")]
    rows = predict_tails(run_directory, given=facts, explain=True, top=4).rows
    fact_reasons = [(row, reason) for row in rows for reason in row["reasons"] if reason["type"] == "fact"]
    assert len({reason["tail"] for _, reason in fact_reasons}) > 2
    for row, reason in fact_reasons:
        other_facts = [fact for fact in facts if fact != (reason["relation"], reason["tail"])]
        other_rows = predict_tails(run_directory, given=other_facts).rows
        (other_row,) = (other_row for other_row in other_rows if other_row["tail"] == row["tail"])
        for column in ("score", "probability"):
            assert row[column] - other_row[column] == pytest.approx(reason[f"{column}_drop"], abs=1e-3)


@pytest.mark.parametrize("options", [[], ["--complete"], ["--format", "csv"], ["--run", FORMAT_1_RUN]])
def test_reasons_cite_given_facts_and_real_products(command, project, options):
    output = command("predict", "--explain", "--given", "form=tablet", *options).stdout
    assert "by the fact form=TABLET" in output and "by the similar product " in output


def test_second_route_that_the_form_lacks_is_noted(run_directory):
    assert "combines" not in str(predict_tails(run_directory, given=TABLET_FACTS))
    result = predict_tails(run_directory, given=[*TABLET_FACTS, ("route", "iv")])
    assert "combines the form TABLET with the route INTRAVENOUS, so" in str(result)


def test_percentage_takes_the_unit_of_the_given_form(run_directory):
    resolver = ProductFactResolver(open_run(run_directory), Links())
    heads_by_form = resolver.get_heads_by_tail("form")
    resolver.get_heads_by_tail("strength").update(
        {"10 mg/mL": heads_by_form["INJECTION, SOLUTION"], "10 mg/g": heads_by_form["TABLET"]}
    )
    for form, expected_tail in (("injection", "10 mg/mL"), ("tablet", "10 mg/g")):
        assert ("strength", expected_tail) in resolver.resolve_facts([("strength", "1%"), ("form", form)])


def test_unseen_size_must_be_in_millimetres(run_directory):
    resolver = ProductFactResolver(open_run(run_directory), Links())
    assert resolver.resolve_facts([("size", "9.7 mm")]) == [("size", "9.7 mm")]
    with pytest.raises(InputError, match="not in millimetres"):
        resolver.resolve_facts([("size", "1 cm")])


def test_default_run_never_predicts_a_stated_fact(command, project):
    triples = open_dataset("prfreq").concat_triples("train", "valid", "test")
    head = open_dataset("prfreq").tables["test"]["head"].iloc[0]
    rows = pd.DataFrame(predict_tails(name=head).rows)
    assert set(rows[rows["stated"]]["tail"]) == set(triples[triples["head"] == head]["tail"])


def test_evaluated_run_replaces_an_absent_or_outdated_final_run(command, directory):
    assert "pipeline train --final" in command("predict", "Product 1", status=1).stderr
    train_run(directory / "datasets/prfreq", "frequency", Path("data/runs/prfreq-precedent"))
    assert "is not final" in command("predict", "Product 1").stderr
    shutil.copytree(directory / "runs/prfreq-precedent-final", "data/runs/prfreq-precedent-final")
    assert "is not final" not in command("predict", "Product 1").stderr
    command("filter", "--triples", directory / "tables", "--set", "seed=1")
    train_run("prfreq", "frequency", Path("data/runs/prfreq-precedent"))
    assert "is not final" in command("predict", "Product 1").stderr


def test_default_runs_answer_without_importing_torch(directory):
    script = (
        "import sys; from pipeline.cli.main import cli\n"
        "for arguments in (['Product 1'], ['New', '--explain'], ['testol', '--complete', '--explain']):\n"
        "    cli(['predict', *arguments], standalone_mode=False)\n"
        "assert not {'torch', 'pandas', 'sklearn'} & sys.modules.keys()"
    )
    source_path = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[4])!r})\n"
    subprocess.run(
        [sys.executable, "-c", source_path + script], cwd=directory.parent, check=True, capture_output=True
    )


def test_table_groups_grades_and_json_keeps_one_row_for_each(command, project, run_directory):
    rows = pd.DataFrame(predict_tails(run_directory, given=TABLET_FACTS).rows).query(
        "excipient_name == 'HYPROMELLOSE'"
    )
    assert sorted(rows["tail"]) == sorted(HYPROMELLOSE_GRADES)
    lines = command(
        "predict", "--given", "active=testol", "--given", "form=tablet", "--given", "route=oral"
    ).stdout.splitlines()
    (index,) = (index for index, line in enumerate(lines) if line[0].isdigit() and "HYPROMELLOSE" in line)
    assert rows["probability"].max() < float(lines[index].split()[2]) < 1
    assert all(map(str.__contains__, lines[index + 1 : index + 4], rows["tail"], strict=True))


def test_excipient_with_a_given_grade_is_marked(command, project):
    output = command("predict", "--given", "form=tablet", "--given", "inactive=hypromelloses").stdout
    assert "HYPROMELLOSE (a further grade)" in output and "Hypromelloses" not in output


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_excipient_probability_is_within_the_bounds_of_a_union(inactive_index, probabilities):
    grades = np.array(list(map(inactive_index.graph.tails.index, HYPROMELLOSE_GRADES)))
    probability = inactive_index.combine_probabilities(grades, np.array(probabilities))
    assert max(probabilities) <= probability <= min(1, sum(probabilities) + 1e-9)


def test_ingredients_that_always_occur_together_count_once(inactive_index):
    tails = np.array(list(map(inactive_index.graph.tails.index, ["WATER", "SODIUM HYDROXIDE"])))
    assert inactive_index.combine_probabilities(tails, np.array([0.4, 0.4])) == pytest.approx(0.4)


def test_amount_is_of_the_given_form_or_else_of_another_subtype(directory, run_directory):
    rows = predict_tails(run_directory, given=TABLET_FACTS, links=directory / "links").rows
    assert {
        row["tail"]: row["max_amounts"]
        for row in rows
        if row["max_amounts"] and row["tail"] not in HYPROMELLOSE_GRADES
    } == {
        "TALC": ["20 mg per unit (ORAL; TABLET)"],
        "STEARIC ACID": ["70 mg per day (ORAL; TABLET, COATED)"],
    }
    assert "max_amounts" not in predict_tails(run_directory, "testol", links=directory / "links").rows[0]


@given(st.lists(st.floats(0.01, 0.49), min_size=10, max_size=10))
def test_recipes_have_the_functions_of_a_real_product(inactive_index, values):
    graph = inactive_index.graph
    forms = graph.list_answers(form_relation_id := graph.relations.index("form"))
    given_facts = np.array([(graph.seen_head_count, form_relation_id, form) for form in forms])
    inactive_index = InactiveIndex(replace(graph, given_facts=given_facts))
    probabilities = np.zeros(len(graph.tails))
    probabilities[graph.list_answers(inactive_index.relation_id)] = values
    recipes = build_recipes(inactive_index, graph.seen_head_count, probabilities, 5)
    assert len({frozenset(recipe.tails) for recipe in recipes}) == len(recipes) > 1
    for recipe in recipes:
        functions = sorted(inactive_index.get_excipient(tail).functions[0] for tail in recipe.tails)
        assert functions in (
            ["disintegrant", "film former", "glidant", "lubricant"],
            ["pH adjuster", "solvent"],
        )


def test_recipes_without_a_form_do_not_mix_tablets_and_injections(inactive_index):
    graph = inactive_index.graph
    probabilities = np.full(len(graph.tails), 0.1)
    probabilities[graph.tails.index("WATER")] = probabilities[graph.tails.index("TALC")] = 0.6
    for recipe in build_recipes(inactive_index, graph.seen_head_count, probabilities, 5):
        assert len({"WATER", "TALC"} & {graph.tails[tail] for tail in recipe.tails}) == 1


def test_complete_lists_keep_given_inactives_and_name_the_nearest_product(command, project, run_directory):
    facts = [*TABLET_FACTS, ("inactive", "stearic acid"), ("inactive", "New Filler")]
    rows = pd.DataFrame(predict_tails(run_directory, given=facts, complete=True).rows)
    assert rows["list_rank"].nunique() > 1
    for _, list_rows in rows.groupby("list_rank"):
        assert set(list_rows[list_rows["given"]]["tail"]) == {"STEARIC ACID", "New Filler"}
        assert set(list_rows["nearest_inactives"].iloc[0]) == set(list_rows["tail"]) - {"New Filler"}
    output = command(
        "predict", "--complete", "--given", "form=injection", "--given", "active=zorbinib"
    ).stdout
    assert "WATER" in output and "TALC" not in output and "Nearest real product: Product 2" in output
    assert "list_rank" in command("predict", "testol", "--complete", "--format", "csv").stdout
    with pytest.raises(InputError, match="are stated"):
        predict_tails(run_directory, open_run(run_directory).graph.heads[0], complete=True)


@pytest.mark.parametrize("option", ["--complete", "--top=3"])
def test_run_of_format_1_answers_without_the_new_relations(command, option):
    result = command(
        "predict", "--run", FORMAT_1_RUN, "--given", "form=tablet", "--given", "labeler=Acme", option
    )
    assert "set id" in result.stdout and "Training has no labeler" in result.stderr


def test_weights_of_another_shape_are_reported_as_damage(directory, run_directory, tmp_path):
    copy_directory = shutil.copytree(run_directory, tmp_path / "run")
    shutil.copy(directory / "runs/prfreq-precedent-final/weights.safetensors", copy_directory)
    with pytest.raises(InputError, match="damaged"):
        predict_tails(copy_directory, given=TABLET_FACTS)
