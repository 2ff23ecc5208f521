"""The five reference files: how each is recognized, and which of its columns are read."""

from typing import Literal, NamedTuple

type SourceName = Literal["classes", "rxnorm", "orange_book", "inactive_ingredients", "unii_names"]


class ReferenceSource(NamedTuple):
    """`columns` are the required columns of a delimited file. The class indexing is XML, and has none.

    `name_pattern` matches the publisher's file names. It identifies a file whose content is invalid.
    """

    title: str
    name_pattern: str
    delimiter: str = ""
    columns: tuple[str, ...] = ()


REFERENCE_SOURCES: dict[SourceName, ReferenceSource] = {
    "classes": ReferenceSource("pharmacologic class indexing", r"class_indexing"),
    "rxnorm": ReferenceSource(
        "RxNorm mappings", r"rxnorm_mappings", "|", ("SETID", "SPL_VERSION", "RXCUI", "RXSTRING", "RXTTY")
    ),
    "orange_book": ReferenceSource(
        "Orange Book",
        r"orange.?book|^eobzip|^products\.txt",
        "~",
        (
            *("Ingredient", "DF;Route", "Trade_Name", "Applicant", "Strength", "Appl_Type", "Appl_No"),
            *("Product_No", "TE_Code", "RLD", "Type"),
        ),
    ),
    "inactive_ingredients": ReferenceSource(
        "Inactive Ingredient Database",
        r"^iig|^iir_ocomm\.csv|^inactive_ingredients",
        ",",
        (
            *("INGREDIENT_NAME", "ROUTE", "DOSAGE_FORM", "UNII", "POTENCY_AMOUNT", "POTENCY_UNIT"),
            *("MAXIMUM_DAILY_EXPOSURE", "MAXIMUM_DAILY_EXPOSURE_UNIT"),
        ),
    ),
    "unii_names": ReferenceSource(
        "UNII names", r"^uniis(\b|_)|^unii_names", "\t", ("Name", "TYPE", "UNII", "Display Name")
    ),
}


class ReferenceFileError(Exception):
    """A reference file is invalid. The message names the file and the cause."""
