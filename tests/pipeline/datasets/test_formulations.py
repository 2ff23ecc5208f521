import pytest

from pipeline.datasets import SPLIT_NAMES, open_dataset
from pipeline.datasets.formulations import FOLD_COUNT
from pipeline.stages.filter import FilterSettings, filter_triples
from pipeline.storage.tables import open_tables
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_part,
    build_product,
    build_route,
    extract_rows,
)


def build_approval(application_number, category="ANDA"):
    return (
        f'<subjectOf><approval><id extension="{application_number}"/>'
        f'<code code="C1" displayName="{category}"/></approval></subjectOf>'
    )


def build_source(ndc):
    return (
        f'<asEquivalentEntity><code code="C64637"/><definingMaterialKind><code code="{ndc}"/>'
        "</definingMaterialKind></asEquivalentEntity>"
    )


def build_ingredients(active_name, inactive_names=("TALC",)):
    return build_ingredient(active_name, f"U-{active_name}", "ACTIB") + "".join(
        build_ingredient(name, f"U-{name.upper()}") for name in inactive_names
    )


def build_drug(
    name,
    active_name,
    inactive_names=("TALC",),
    form="TABLET",
    route_name="ORAL",
    facts="",
    extra_ingredients="",
):
    return build_product(
        name,
        f"1-{name}",
        form,
        build_ingredients(active_name, inactive_names) + extra_ingredients,
        build_route(route_name) + facts,
    )


MONOGRAPH_APPROVAL_XML = build_approval("part343", "OTC monograph final")
SOURCE_NDC_SPELLINGS = ("0071-0156", "00071-0156", "0071-0156-23", "00710156", "00071015623")
NON_HUMAN_TYPE_CODES = {"animal": "50578-4", "bulk": "53409-9"}
PRODUCTS_BY_LABEL = [
    build_drug("Original", "A", ["TALC", "STARCH"]),
    build_drug(
        "Duplicate", "A", ["starch", "TALC"], extra_ingredients=build_ingredient("DYE", "U-DYE", "CNTM")
    ),
    build_drug("Capsule", "A", ["TALC", "STARCH"], form="CAPSULE"),
    build_drug("Rectal", "A", ["TALC", "STARCH"], route_name="RECTAL"),
    build_drug("Plain", "A"),
    build_drug("Unknown", "A", []),
    build_drug("Low", "B") + build_drug("High", "B", ["STARCH"], facts=build_approval("ANDA076155")),
    build_drug("Repacked", "B", ["WAX"], facts=build_approval("ANDA 76155")),
    build_drug("Store", "C", facts=MONOGRAPH_APPROVAL_XML),
    build_drug("Brand", "D", facts=MONOGRAPH_APPROVAL_XML),
    build_product(
        "Kit",
        "9-9",
        "KIT",
        build_part("Pen", "INJECTION", build_ingredients("E")),
        build_approval("NDA020000", "NDA"),
    ),
    build_drug("Vial", "F", facts=build_approval("NDA020000", "NDA")),
    build_product("Source", "0071-0156", inner_xml=build_ingredients("H")),
    build_product("Same NDC", "0071-0156", inner_xml=build_ingredients("I")),
    *(
        build_drug(f"Repackager {ndc}", f"J{ndc}", extra_ingredients=build_source(ndc))
        for ndc in SOURCE_NDC_SPELLINGS
    ),
    build_product(
        "Source kit", "11111-222", "KIT", build_part("Source part", "TABLET", build_ingredients("K"))
    ),
    build_product(
        "Repackaged kit",
        "9-8",
        "KIT",
        build_part("Repackaged part", "TABLET", build_ingredients("L")) + build_source("11111-222"),
    ),
    *(
        build_drug(name, name, extra_ingredients=build_source("22222-333"))
        for name in ("Absent source 1", "Absent source 2")
    ),
    *(build_drug(f"Other {index}", f"G{index}") for index in range(10)),
]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formulations")
    files = {
        f"{index}.xml": build_label(products, set_id=f"set-{index}")
        for index, products in enumerate(PRODUCTS_BY_LABEL)
    }
    for name, type_code in NON_HUMAN_TYPE_CODES.items():
        files[f"{name}.xml"] = build_label(build_drug(name, name), set_id=name).replace("34391-3", type_code)
    extract_rows(directory, files)
    return directory / "out"


@pytest.fixture(scope="module")
def folds(tables):
    for fold in range(FOLD_COUNT):
        filter_triples(tables, tables.with_name(str(fold)), FilterSettings(fold=fold))
    return [open_dataset(tables.with_name(str(fold)) / "formulations") for fold in range(FOLD_COUNT)]


@pytest.fixture(scope="module")
def heads_by_name(folds):
    """Map the name of each product to its formulation."""
    return folds[0].tables["products"].set_index("name")["head"].to_dict()


def get_heads(dataset, table):
    return set(dataset.tables[table]["head"])


def test_head_is_identified_by_ingredients_form_and_routes(folds, heads_by_name):
    assert heads_by_name["Duplicate"] == heads_by_name["Original"]
    assert len({heads_by_name[name] for name in ("Original", "Capsule", "Rectal", "Plain")}) == 4
    facts = folds[0].concat_triples(*SPLIT_NAMES, "given").set_index("head").loc[heads_by_name["Duplicate"]]
    assert sorted(zip(facts["relation"], facts["tail"], strict=True)) == [
        ("active", "A"),
        ("form", "TABLET"),
        ("inactive", "STARCH"),
        ("inactive", "TALC"),
        ("labeler", "Acme"),
        ("route", "ORAL"),
    ]


def test_head_name_omits_inactive_ingredients(heads_by_name):
    assert heads_by_name["Original"].startswith("A | TABLET | ") and "TALC" not in heads_by_name["Original"]


def test_product_without_inactive_ingredients_is_excluded(heads_by_name):
    assert not {"Unknown", "Kit"} & set(heads_by_name)


def test_head_references_product_ids_and_kit_part_inherits_ndc(folds, heads_by_name):
    products = folds[0].tables["products"].set_index("name")
    product_ids = folds[0].tables["entities"].set_index("name").loc[heads_by_name["Duplicate"], "products"]
    assert set(product_ids) == set(products.loc[["Original", "Duplicate"], "product_id"])
    assert products.loc["Pen", "ndc"] == "9-9"


def test_related_formulations_share_family_and_split(folds, heads_by_name):
    family_ids = folds[0].tables["entities"].set_index("name")["family"]
    for related_names in (
        ["Low", "High", "Repacked"],
        ["Pen", "Vial"],
        ["Source", "Same NDC", *(f"Repackager {ndc}" for ndc in SOURCE_NDC_SPELLINGS)],
        ["Source part", "Repackaged part"],
        ["Absent source 1", "Absent source 2"],
    ):
        names = {heads_by_name[name] for name in related_names}
        assert all(any(names <= get_heads(dataset, split) for split in SPLIT_NAMES) for dataset in folds)
        assert family_ids[list(names)].nunique() == 1
    assert family_ids[heads_by_name["Store"]] != family_ids[heads_by_name["Brand"]]


def test_new_repackager_and_new_families_move_no_formulation(folds, tmp_path):
    new_products = [
        build_drug("Newcomer", "B", ["GUM"], facts=build_approval("ANDA076155")),
        *(build_drug(f"New {index}", f"N{index}") for index in range(10)),
    ]
    labels = enumerate(PRODUCTS_BY_LABEL + new_products)
    extract_rows(tmp_path, {f"{index}.xml": build_label(xml, set_id=f"set-{index}") for index, xml in labels})
    dataset = filter_triples(tmp_path / "out", tmp_path / "datasets").datasets["formulations"]
    assert all(get_heads(folds[0], split) <= get_heads(dataset, split) for split in SPLIT_NAMES)


def test_each_formulation_is_in_exactly_one_test_fold(folds, heads_by_name):
    assert sorted(name for dataset in folds for name in get_heads(dataset, "test")) == sorted(
        set(heads_by_name.values())
    )


def test_given_facts_of_held_out_formulation_exclude_inactive_ingredients(folds):
    for dataset in folds:
        training_heads, validation_heads, test_heads = (get_heads(dataset, split) for split in SPLIT_NAMES)
        assert (
            training_heads
            and validation_heads
            and not (training_heads & (validation_heads | test_heads) or validation_heads & test_heads)
        )
        assert get_heads(dataset, "given") == validation_heads | test_heads
        assert set(dataset.concat_triples("valid", "test")["relation"]) == {"inactive"}
        assert set(dataset.tables["given"]["relation"]) == {"active", "form", "route", "labeler"}


def test_command_validates_test_fold_range(tables, folds, command):
    arguments = ("filter", "--triples", tables / "triples.parquet", "--out", "out", "--set")
    command(*arguments, "fold=3", "--set", "relations=dosage_form")
    assert open_dataset("out/formulations").tables["test"].equals(folds[3].tables["test"])
    assert "less than 5" in command(*arguments, "fold=5", status=1).stderr


def test_animal_and_bulk_products_are_excluded_unless_in_label_types(tables, folds, tmp_path):
    assert set(folds[0].tables["products"]["label_type"]) == {"human"}
    assert {"animal", "bulk"} <= set(
        open_dataset(tables.with_name("0") / "pruniq").concat_triples(*SPLIT_NAMES)["head"]
    )
    result = filter_triples(tables, tmp_path, FilterSettings(label_types="prescription,animal"))
    products = result.datasets["formulations"].tables["products"]
    assert products.query("label_type != 'human'")[["name", "label_type"]].to_numpy().tolist() == [
        ["animal", "animal"]
    ]


def test_real_repackaged_products_share_split_with_source_products(real_tables, tmp_path):
    dataset = filter_triples(real_tables, tmp_path).datasets["formulations"]
    sources = open_tables(real_tables).read("products", ["product_id", "source_ndc"]).to_pandas()
    products = (
        dataset.tables["products"]
        .merge(sources)
        .merge(dataset.tables["entities"], left_on="head", right_on="name")
    )
    pairs = products.merge(products, left_on="source_ndc", right_on="ndc")
    assert len(pairs) > 1000 and pairs["family_x"].equals(pairs["family_y"])
