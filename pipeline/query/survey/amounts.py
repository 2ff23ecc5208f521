"""Format the largest approved amounts of the Inactive Ingredient Database for a row of results."""

from pipeline.storage.links import InactiveAmount

AMOUNTS_NOTICE = (
    "Approved amounts are from the FDA's Inactive Ingredient Database, which has gaps: "
    "an ingredient without one may still be approved."
)


def format_max_amounts(amounts_by_grade: dict[str, list[InactiveAmount]]) -> list[str]:
    """Return the largest amount of each measure and unit. Name its grade if there are several grades."""
    pairs = sorted((amount, grade) for grade, amounts in amounts_by_grade.items() for amount in amounts)
    texts = {
        (amount.measure, amount.unit): f"{amount} as {grade}" if len(amounts_by_grade) > 1 else str(amount)
        for amount, grade in pairs
    }
    return list(reversed(texts.values()))
