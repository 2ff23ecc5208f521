"""Build invented reference files in their publishers' formats, and labels that they describe."""

from pipeline.stages.extract import extract_labels
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_package,
    build_part,
    build_product,
    build_quantity,
    build_zip,
    write_files,
)

ORANGE_BOOK_HEADER = (
    "Ingredient~DF;Route~Trade_Name~Applicant~Strength~Appl_Type~Appl_No~Product_No~TE_Code~Approval_Date"
    "~RLD~RS~Type~Applicant_Full_Name"
)
INACTIVE_HEADER = (
    "INGREDIENT_NAME,ROUTE,DOSAGE_FORM,CAS_NUMBER,UNII,POTENCY_AMOUNT,POTENCY_UNIT,MAXIMUM_DAILY_EXPOSURE,"
    "MAXIMUM_DAILY_EXPOSURE_UNIT,RECORD_UPDATED"
)


def join_lines(*lines):
    return "".join(f"{line}\r\n" for line in lines)


def build_orange_book_line(application, strength, code, ingredient="TESTOL SODIUM", form="TABLET;ORAL"):
    return (
        f"{ingredient}~{form}~X~ACME~{strength}~A~{application}~001~{code}~Jan 1, 2020~No~No~RX~ACME LABS INC"
    )


def build_class_document(set_id, version, unii, substance_name, classes):
    """Return an indexing document. `classes` maps each class id to its display name."""
    kinds = "".join(
        f'<asSpecializedKind><generalizedMaterialKind><code code="{class_id}" displayName="{name}"/>'
        '<name use="L">water pill</name></generalizedMaterialKind></asSpecializedKind>'
        for class_id, name in classes.items()
    )
    return (
        f'<document xmlns="urn:hl7-org:v3"><code code="60685-5"/><setId root="{set_id}"/>'
        f'<versionNumber value="{version}"/><component><section><subject><identifiedSubstance>'
        f'<identifiedSubstance><code code="{unii}" codeSystem="2.16.840.1.113883.4.9"/>'
        f"<name>{substance_name}</name>{kinds}</identifiedSubstance></identifiedSubstance>"
        "</subject></section></component></document>"
    )


CLASSES = {"N0000000001": "Loop Diuretic [EPC]", "N0000000002": "Testols [Chemical/Ingredient]"}
CLASS_DOCUMENTS = [
    build_class_document("a", 10, "TESTOL0001", "TESTOL ANHYDROUS", CLASSES),
    build_class_document("a", 9, "TESTOL0001", "TESTOL ANHYDROUS", {"N0000000009": "Outdated [EPC]"}),
]
TEXT_FILES = {
    "products.txt": join_lines(
        ORANGE_BOOK_HEADER,
        build_orange_book_line("000001", "500MG **Federal Register determination**", "AB1,AB3"),
        build_orange_book_line("000002", "0.5GM", "AB1"),
        build_orange_book_line("000003", "500MG", "AB2"),
        build_orange_book_line("000004", "1MG,2MG", "AB", form="TABLET;ORAL-28"),
    ),
    "IIR_OCOMM.csv": join_lines(
        INACTIVE_HEADER,
        "TALC,ORAL,TABLET,1,7SEV7J4R1U,20,mg,,,",
        "TALC USP,ORAL,TABLET,1,7SEV7J4R1U,100.5,mg,,,",
        'TALC,ORAL,"TABLET, COATED",1,7SEV7J4R1U,,,300,mg,',
        "TALC,TOPICAL,POWDER,1,7SEV7J4R1U,98,%w/w,,,",
        "CHERRY,ORAL,TABLET,,NA,,NA,,,",
        "ACID,ORAL,SOLUTION,,ACID000001,,ADJ PH,,,Y",
    ),
    "UNII_Names_1Jan2030.txt": join_lines(
        "Name\tTYPE\tUNII\tDisplay Name",
        "PROBOL [INN]\tcn\tTESTOL0001\tTESTOL ANHYDROUS",
        "PROBOL IMPURITY A [EP IMPURITY]\tcn\tOTHER00001\tOTHEROL",
        '"T-1\tcd\tOTHER00001\tOTHEROL',
    ),
    "rxnorm_mappings.txt": join_lines(
        "SETID|SPL_VERSION|RXCUI|RXSTRING|RXTTY",
        "SET-0|1|101|testol 500 MG Tab|PSN",
        "set-0|1|101|testol 500 MG Oral Tablet|SCD",
        "set-0|1|102|testol 500 MG Oral Tablet [Testa]|SBD",
        "set-0|2|103|testol 750 MG Oral Tablet|SCD",
        "set-1|9|104|testol 5 MG Oral Tablet|SCD",
        "set-1|10|105|testol 500 MG Oral Tablet|SCD",
    ),
}
REFERENCE_FILES = {
    "orange_book.zip": build_zip(
        {"patent.txt": "Appl_Type~Appl_No\n", "products.txt": TEXT_FILES["products.txt"]}
    ),
    "iig.zip": build_zip({"IIR_OCOMM.csv": TEXT_FILES["IIR_OCOMM.csv"]}),
    "UNIIs.zip": build_zip({"UNII_Names_1Jan2030.txt": TEXT_FILES["UNII_Names_1Jan2030.txt"]}),
    "rxnorm_mappings.zip": build_zip({"rxnorm_mappings.txt": TEXT_FILES["rxnorm_mappings.txt"]}),
    "pharmacologic_class_indexing_spl_files.zip": build_zip(
        {f"{index}.zip": build_zip({"index.xml": xml}) for index, xml in enumerate(CLASS_DOCUMENTS)}
    ),
}


def build_active(milligrams, moiety_unii="TESTOL0001", moiety_name="TESTOL"):
    moiety = f'<code code="{moiety_unii}"/><name>{moiety_name}</name>'
    moiety_xml = f"<activeMoiety><activeMoiety>{moiety}</activeMoiety></activeMoiety>"
    return build_ingredient(
        "TESTOL SODIUM", "TESTOL0002", "ACTIB", build_quantity(milligrams, "mg"), moiety_xml
    )


def extract_test_tables(directory, first_milligrams=500):
    """Return tables with the labels `set-0` to `set-4`. All list one package NDC, and `set-3` is a kit."""
    products = [
        ("NDA000001", "TABLET", build_active(first_milligrams)),
        ("ANDA000002", "TABLET, COATED", build_active(500, "TESTOL0003", "Testol Trihydrate")),
        ("ANDA000003", "TABLET", build_active(500)),
        ("ANDA000004", "KIT", "".join(build_part("Phase", "TABLET", build_active(mg)) for mg in (1, 2))),
        ("ANADA000001", "TABLET", build_active(500, "OTHER00001", "OTHEROL")),
    ]
    common_xml = build_ingredient("TALC", "7SEV7J4R1U") + build_package(
        "BOTTLE", build_quantity(30), "0001-0001-01"
    )
    labels = {}
    for index, (application, form, inner_xml) in enumerate(products):
        approval_xml = f'<subjectOf><approval><id extension="{application}"/></approval></subjectOf>'
        product_xml = build_product(
            f"Testol {index}", "0001-0001", form, inner_xml + common_xml, approval_xml
        )
        labels[f"{index}.xml"] = build_label(product_xml, set_id=f"set-{index}")
    extract_labels([write_files(directory / "labels", labels)], directory / "tables", 1)
    return directory / "tables"
