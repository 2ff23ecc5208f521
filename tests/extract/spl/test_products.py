from datetime import date

import pytest

from extract.spl.triples import CODED_RELATIONS, RELATION_DESCRIPTIONS
from extract.spl.values import normalize_date, normalize_number
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_package,
    build_part,
    build_product,
    build_quantity,
    build_route,
    build_section,
    extract_rows,
    get_column_values,
)


def build_characteristic(code, value):
    return f'<subjectOf><characteristic><code code="{code}"/>{value}</characteristic></subjectOf>'


def build_marketing_act(status, period, code="C53292"):
    return (
        f'<subjectOf><marketingAct><code code="{code}"/><statusCode code="{status}"/>'
        f"<effectiveTime>{period}</effectiveTime></marketingAct></subjectOf>"
    )


def build_moiety(name, unii):
    return (
        f'<activeMoiety><activeMoiety><code code="{unii}"/><name>{name}</name></activeMoiety></activeMoiety>'
    )


def test_header_has_lower_case_ids_and_a_space_for_a_title_line_break(tmp_path):
    [row] = extract_rows(tmp_path, build_label(set_id="SET-A", version=12, date="20200102153000-0500"))[
        "labels"
    ]
    assert row == {
        "set_id": "set-a",
        "version": 12,
        "document_id": "doc-12",
        "date": date(2020, 1, 2),
        "type_code": "34391-3",
        "type": "HUMAN PRESCRIPTION DRUG LABEL",
        "title": "Testol tablets",
        "labeler": "Acme",
        "labeler_duns": "012345678",
        "source": str(tmp_path / "in/label.xml"),
        "replaces": None,
        "unread_version": None,
    }


def test_replaces_lists_the_ids_of_other_replaced_labels(tmp_path):
    related_documents = "".join(
        f'<relatedDocument typeCode="{type_code}"><relatedDocument><id root="{document_id}"/>'
        f'<setId root="{set_id}"/></relatedDocument></relatedDocument>'
        for type_code, document_id, set_id in [
            ("RPLC", "DOC-X", "SET-X"),
            ("XCRPT", "y", "z"),
            ("RPLC", "", "SET-A"),
        ]
    )
    xml = build_label().replace("</author>", f"</author>{related_documents}")
    assert get_column_values(extract_rows(tmp_path, xml)["labels"], "replaces") == [["doc-x", "set-x"]]


def test_replaces_merges_all_versions_of_a_label(tmp_path):
    def build_version(version, *replaced_ids):
        references = "".join(
            f'<relatedDocument typeCode="RPLC"><relatedDocument><setId root="{set_id}"/></relatedDocument>'
            "</relatedDocument>"
            for set_id in replaced_ids
        )
        return build_label(version=version).replace("</author>", f"</author>{references}")

    files = {
        "a.xml": build_version(3),
        "b.xml": build_version(2, "set-y", "set-x"),
        "c.xml": build_version(1, "set-x"),
        "d.xml": build_label(set_id="set-b"),
    }
    labels = extract_rows(tmp_path, files)["labels"]
    assert get_column_values(labels, "version", "replaces") == [(3, ["set-x", "set-y"]), (1, None)]


def test_manufacturing_site_product_in_the_header_is_ignored(tmp_path):
    header_product = f"<assignedEntity><performance>{build_product('Decoy')}</performance></assignedEntity>"
    assert get_column_values(
        extract_rows(tmp_path, build_label(header=header_product))["products"], "name"
    ) == ["Testol"]


@pytest.mark.parametrize("depth", range(1, 7))
def test_products_are_found_in_a_section_of_any_code_and_depth(tmp_path, depth):
    nested_xml = build_product("Deep", "1111-2222")
    for _ in range(depth):
        nested_xml = build_section(code="42229-5", inner_xml=nested_xml)
    assert get_column_values(
        extract_rows(tmp_path, build_label(sections=nested_xml))["products"], "name"
    ) == ["Testol", "Deep"]


def test_name_suffix_is_a_separate_word(tmp_path):
    tables = extract_rows(tmp_path, build_label(build_product("\n Testol<suffix>XR\xa0 Max</suffix>\n")))
    assert get_column_values(tables["products"], "name") == ["Testol XR Max"]
    assert set(get_column_values(tables["triples"], "head")) == {"Testol XR Max"}


def test_values_are_not_reinterpreted(tmp_path):
    names = ["CELLULOSE, MICROCRYSTALLINE", "NA", "007", '"null', "a\\b"]
    tables = extract_rows(
        tmp_path, build_label(build_product(inner_xml="".join(map(build_ingredient, names))))
    )
    assert get_column_values(tables["ingredients"], "name") == names


def test_labels_from_before_2009_are_read(tmp_path):
    inner_xml = (
        build_ingredient("Drug", "U1", quantity=build_quantity(5, "mg")).replace(
            "ingredient", "activeIngredient"
        )
        + build_ingredient("Talc").replace("ingredient", "inactiveIngredient")
        + build_package("BOTTLE", build_quantity(30), "1234-5678-30").replace("Product", "Medicine")
    )
    legacy_xml = (
        f"<manufacturedMedicine><name>Old</name>{inner_xml}</manufacturedMedicine>{build_route('ORAL')}"
    )
    tables = extract_rows(
        tmp_path, build_label(f"<subject><manufacturedProduct>{legacy_xml}</manufacturedProduct></subject>")
    )
    assert get_column_values(tables["products"], "name", "routes") == [("Old", ["ORAL"])]
    assert get_column_values(tables["ingredients"], "role", "unii", "name") == [
        ("active", "U1", "Drug"),
        ("inactive", None, "Talc"),
    ]
    assert get_column_values(tables["packages"], "ndc11") == ["01234567830"]


def test_kit_part_ingredients_are_assigned_to_the_part(tmp_path):
    swab = build_part("Swab", "SWAB", build_ingredient("ALCOHOL"), build_route("TOPICAL"))
    pen = build_part(
        "Pen", "INJECTION", build_ingredient("DRUG", class_code="ACTIB"), amount=build_quantity(0.8, "mL")
    )
    tables = extract_rows(
        tmp_path,
        build_label(build_product("Pack", form="KIT", inner_xml=pen + build_part("Tray", "KIT", swab))),
    )
    kit = "set-a:1234-5678"
    assert get_column_values(tables["products"], "product_id", "kit_id", "name", "routes", "quantity") == [
        (kit, None, "Pack", [], None),
        (f"{kit}/1", kit, "Pen", [], 0.8),
        (f"{kit}/2", kit, "Tray", [], None),
        (f"{kit}/2/1", f"{kit}/2", "Swab", ["TOPICAL"], None),
    ]
    ingredient_triples = [row for row in tables["triples"] if row["relation"] == "contains_ingredient"]
    assert get_column_values(ingredient_triples, "head", "tail") == [("Pen", "DRUG"), ("Swab", "ALCOHOL")]


def test_product_ids_are_independent_of_product_order(tmp_path):
    elements = [
        build_product("A", "1111-1111"),
        build_product("B", "2222-2222"),
        build_product("C", "2222-2222"),
        build_product("D", ""),
    ]
    original_ids, reordered_ids = (
        dict(
            get_column_values(
                extract_rows(tmp_path, build_label("".join(order)))["products"], "name", "product_id"
            )
        )
        for order in (elements, reversed(elements))
    )
    assert original_ids == reordered_ids
    assert len(set(original_ids.values())) == 4


def test_may_contain_has_a_separate_relation(tmp_path):
    elements = build_ingredient("DYE", "U1", "CNTM", build_quantity(0, "mg")) + build_ingredient(
        "ALUM", "U2", "ADJV"
    )
    tables = extract_rows(tmp_path, build_label(build_product(inner_xml=elements)))
    assert get_column_values(tables["ingredients"], "role", "numerator") == [
        ("may_contain", 0),
        ("other", None),
    ]
    assert get_column_values([row for row in tables["triples"] if row["role"]], "relation", "tail_code") == [
        ("may_contain", "U1"),
        ("contains_ingredient", "U2"),
    ]


@pytest.mark.parametrize(("class_code", "basis"), [("ACTIB", "SALT"), ("ACTIM", "BASE"), ("ACTIR", "OTHER")])
def test_a_strength_names_the_substance_it_is_expressed_as(tmp_path, class_code, basis):
    reference = (
        '<asEquivalentSubstance><definingSubstance><code code="U-OTHER"/><name>OTHER</name>'
        "</definingSubstance></asEquivalentSubstance>"
    )
    elements = build_ingredient(
        "SALT",
        "U-SALT",
        class_code,
        build_quantity(40, "mg", 0.8, "mL"),
        build_moiety("BASE", "U-BASE") + reference,
    )
    [row] = extract_rows(tmp_path, build_label(build_product(inner_xml=elements)))["ingredients"]
    assert (row["basis_name"], row["basis_unii"], row["moieties"]) == (basis, f"U-{basis}", ["U-BASE"])
    assert get_column_values([row], "numerator", "numerator_unit", "denominator", "denominator_unit") == [
        (40, "mg", 0.8, "mL")
    ]


def test_excipient_moiety_is_not_an_active_moiety_of_the_product(tmp_path):
    tables = extract_rows(
        tmp_path,
        build_label(
            build_product(inner_xml=build_ingredient("LACTOSE", inner_xml=build_moiety("ANHYDROUS", "U1")))
        ),
    )
    assert "active_moiety" not in get_column_values(tables["triples"], "relation")


def test_nested_packages_multiply_quantities_and_have_separate_marketing_dates(tmp_path):
    completed_act = build_marketing_act("completed", '<low value="20100101"/><high value="20150630"/>')
    case = build_package(
        "CASE",
        build_quantity(3),
        "12345-678-30",
        marketing_xml=completed_act + build_marketing_act("active", "", "C96974"),
    )
    cup = build_package(
        "CUP",
        build_quantity(0.1, "mL"),
        outer_package_xml=build_package("TRAY", build_quantity(10), outer_package_xml=case),
    )
    tables = extract_rows(
        tmp_path,
        build_label(
            build_product(inner_xml=cup, outer_xml=build_marketing_act("active", '<low value="2010"/>'))
        ),
    )
    cup, tray, case = tables["packages"]
    assert get_column_values([cup, tray, case], "parent_id") == [None, cup["package_id"], tray["package_id"]]
    assert get_column_values([case], "quantity", "total_quantity", "total_quantity_unit") == [(3, 3, "mL")]
    assert (case["marketing_status"], case["marketing_end"]) == ("completed", date(2015, 6, 30))
    assert get_column_values(tables["products"], "marketing_status", "marketing_start") == [
        ("active", date(2010, 1, 1))
    ]


def test_every_attribute_is_a_column_and_a_triple(tmp_path):
    source = (
        '<asEquivalentEntity><code code="{}"/><definingMaterialKind><code code="{}"/>'
        "</definingMaterialKind></asEquivalentEntity>"
    )
    inner_xml = source.format("C00000", "9999-9999") + source.format("C64637", "0071-0156")
    outer_xml = (
        build_characteristic(
            "SPLCOLOR", '<value code="C1" displayName="WHITE"><originalText>off white</originalText></value>'
        )
        + build_characteristic("SPLCOLOR", '<value code="C2" displayName="BLUE"/>')
        + build_characteristic("SPLSHAPE", '<value code="C3" displayName="OVAL"/>')
        + build_characteristic("SPLSIZE", '<value value="12" unit="mm"/>')
        + build_characteristic("SPLSCORE", '<value value="2"/>')
        + build_characteristic("SPLIMPRINT", "<value>AB;12</value>")
        + build_characteristic("SPLFLAVOR", '<value code="C4" displayName="MINT"/>')
        + '<subjectOf><policy><code code="C48675" displayName="CII"/></policy></subjectOf>'
        + '<subjectOf><approval><id extension="NDA01"/><code code="C5" displayName="NDA"/>'
        + "</approval></subjectOf>"
        + build_route("ORAL")
    )
    tables = extract_rows(tmp_path, build_label(build_product(inner_xml=inner_xml, outer_xml=outer_xml)))
    expected = {
        "source_ndc": "0071-0156",
        "colors": ["WHITE", "BLUE"],
        "shape": "OVAL",
        "size": 12,
        "score": 2,
        "imprint": "AB;12",
        "flavors": ["MINT"],
        "dea_schedule": "CII",
        "application_number": "NDA01",
        "marketing_category": "NDA",
        "ndc9": "012345678",
    }
    assert expected.items() <= tables["products"][0].items()
    triples = set(get_column_values(tables["triples"], "relation", "tail", "tail_code"))
    assert triples >= {
        ("color", "BLUE", "C2"),
        ("size", "12 mm", None),
        ("dea_schedule", "CII", "C48675"),
        ("consumed_in", "ORAL", "C-ORAL"),
        ("dosage_form", "TABLET", "C-TABLET"),
        ("labeler", "Acme", "012345678"),
    }
    assert {relation for relation, _, _ in triples} | set(CODED_RELATIONS.values()) <= set(
        RELATION_DESCRIPTIONS
    )


def test_unreadable_values_are_null():
    assert [normalize_number(text) for text in (" 0.50", "1e3", "NaN", "1,5", None)] == [
        "0.5",
        "1000",
        "",
        "",
        "",
    ]
    assert [normalize_date(text) for text in ("202002", "20200230", "00000000", "soon")] == [
        "2020-02-01",
        "",
        "",
        "",
    ]
