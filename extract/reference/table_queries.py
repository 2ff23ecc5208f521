"""The SQL that converts each reference file's rows, `file_rows`, to its link table."""

from extract.reference.sources import SourceName

# Each query selects the columns of its link table, in order.
SOURCE_TABLE_QUERIES: dict[SourceName, str] = {
    "classes": "SELECT DISTINCT * FROM file_rows ORDER BY ALL",
    "rxnorm": """
        SELECT DISTINCT lower(trim(SETID)), SPL_VERSION::BIGINT, RXCUI::UBIGINT::TEXT,
            trim(RXSTRING), trim(RXTTY)
        FROM file_rows ORDER BY ALL
    """,
    # A footnote follows the strength, after asterisks. A code can be a list: "AB1,AB3".
    "orange_book": r"""
        SELECT trim(Appl_Type), format('{:06d}', Appl_No::UINTEGER), format('{:03d}', Product_No::UINTEGER),
            trim(Trade_Name), trim(Applicant), upper(trim(Ingredient)),
            upper(trim(split_part("DF;Route", ';', 1))), upper(trim(split_part("DF;Route", ';', 2))),
            trim(split_part(Strength, '*', 1)), regexp_extract_all(upper(TE_Code), '\w+'),
            upper(trim(Type)), upper(trim(RLD)) = 'YES'
        FROM file_rows ORDER BY 2, 3
    """,
    # "NA" stands for a missing UNII or unit, and "ADJ PH" is the unit of a row without an amount.
    "inactive_ingredients": """
        SELECT nullif(nullif(trim(UNII), 'NA'), ''), trim(INGREDIENT_NAME),
            upper(trim(ROUTE)), upper(trim(DOSAGE_FORM)),
            nullif(nullif(trim(POTENCY_AMOUNT), 'NA'), '')::DOUBLE AS max_amount,
            if(max_amount IS NULL, NULL, trim(POTENCY_UNIT)),
            nullif(nullif(trim(MAXIMUM_DAILY_EXPOSURE), 'NA'), '')::DOUBLE AS max_daily_exposure,
            if(max_daily_exposure IS NULL, NULL, trim(MAXIMUM_DAILY_EXPOSURE_UNIT))
        FROM file_rows ORDER BY ALL
    """,
    # The registry appends the source of a name in brackets: "PARACETAMOL [INN]".
    "unii_names": r"""
        SELECT upper(trim(regexp_replace(Name, ' \[[^\]]*\]\s*$', ''))), trim(Name), lower(trim(TYPE)),
            trim(UNII), trim("Display Name")
        FROM file_rows ORDER BY ALL
    """,
}
