"""Invented labels for the tests of the server."""

from xml.sax.saxutils import escape

from tests.extract.spl.builders import (
    build_label,
    build_package,
    build_part,
    build_product,
    build_quantity,
    build_section,
)
from tests.pipeline.query.formulation_labels import build_formulation

MARKUP_NAME = '=1+1 <img src=x onerror="window.ran=1">{{ 7*7 }}'
LACTOSE_SENTENCE = "Each tablet also contains lactose and talc."
LITHIUM_SENTENCE = "Meloxicam increases the plasma concentration of lithium."
PLACEBO_TABLE = (
    "<table><thead><tr><th>Adverse reaction</th><th>Mobix (N=100) %</th>"
    "<th>Placebo (N=100) %</th></tr></thead>"
    "<tbody><tr><td>Nausea</td><td>12</td><td>4</td></tr>"
    "<tr><td>Headache</td><td>7</td><td>6</td></tr></tbody></table>"
)
IMPRINT_XML = (
    '<subjectOf><characteristic><code code="SPLIMPRINT"/><value>{}</value></characteristic></subjectOf>'
)
FILLER_COUNT = 55


def build_paragraph_section(text, code, title):
    return build_section(f"<paragraph>{escape(text)}</paragraph>", code, title)


def build_drug_label(name, ndc, active, inactives, sections="", imprint="", labeler="Acme"):
    form, inner_xml, outer_xml = build_formulation([active], inactives)
    outer_xml += IMPRINT_XML.format(imprint) * bool(imprint)
    product_xml = build_product(escape(name), ndc, form, inner_xml, outer_xml)
    return build_label(product_xml, sections, f"set-{ndc}", labeler=labeler)


def build_shared_ndc_labels():
    """Return two products with the package 3000-0001-01, of which one lists lactose, and a newer kit."""
    package_xml = build_package("BOTTLE", build_quantity(30, "1"), "3000-0001-01")
    form, talc_xml, route_xml = build_formulation(["PHENYTOIN"], ["TALC"])
    lactose_xml = build_formulation(["PHENYTOIN"], ["LACTOSE"])[1]
    part_xml = build_part("Part", form, talc_xml + package_xml, route_xml)
    products_by_date = {
        "20210101": build_product("Older", "3000-0002", form, lactose_xml + package_xml, route_xml),
        "20220101": build_product("Newer", "3000-0001", form, talc_xml + package_xml, route_xml),
        "20230101": build_product("Kit", "3000-0003", "KIT", part_xml, route_xml),
    }
    return [build_label(xml, set_id=f"set-{date}", date=date) for date, xml in products_by_date.items()]


def build_label_files():
    """Return four meloxicam products, one with each of four statuses for lactose, and some other drugs."""
    mobix_sections = (
        build_paragraph_section("Mobix is indicated for the treatment of osteoarthritis.", "34067-9", "Uses")
        + build_section(PLACEBO_TABLE, "34084-4", "Adverse reactions")
        + build_paragraph_section(
            f"{LITHIUM_SENTENCE} Monitor patients for toxicity.", "34073-7", "Interactions"
        )
    )
    description = build_paragraph_section(
        f"It is white. {LACTOSE_SENTENCE} {MARKUP_NAME}", "34089-3", "Description"
    )
    contraindication = build_paragraph_section(
        "Concomitant use of lisinopril with aliskiren is contraindicated.", "34073-7", "Interactions"
    )
    labels = [
        build_drug_label("Mobix", "1000-0001", "MELOXICAM", ["LACTOSE", "TALC"], mobix_sections, "MX;15"),
        build_drug_label("Meloxicam", "1000-0002", "MELOXICAM", ["TALC"], description, labeler="Bravo"),
        build_drug_label("Meloxicam", "1000-0003", "MELOXICAM", ["TALC", "CROSPOVIDONE"], labeler="Cedar"),
        build_drug_label("Meloxicam", "1000-0004", "MELOXICAM", [], labeler="Delta"),
        build_drug_label("Prinex", "1000-0005", "LISINOPRIL", ["TALC"], contraindication, "PRINEX"),
        build_drug_label(MARKUP_NAME, "1000-0006", "DIGOXIN", ["TALC"]),
        build_drug_label("+++", "", "WARFARIN", ["LACTOSE"]),
        *build_shared_ndc_labels(),
        *(
            build_drug_label(
                f"Testol {index}",
                f"2000-{index:04}",
                f"TESTOL {index}",
                ["STEARIC ACID", "TALC"][: index % 2 + 1],
            )
            for index in range(FILLER_COUNT)
        ),
    ]
    return {f"{index}.xml": label for index, label in enumerate(labels)}
