"""Normalize substance names, so that the names of labels and reference files can be compared."""

import re

HYDRATION_WORDS = (
    "ANHYDROUS",
    *(f"{prefix}HYDRATE" for prefix in ("", "HEMI", "MONO", "SESQUI", "DI", "TRI", "TETRA", "PENTA", "HEXA")),
)
HYDRATION_PATTERN = re.compile(rf"^ANHYDROUS |,? (?:{'|'.join(HYDRATION_WORDS)})$")


def normalize_name(name: str) -> str:
    """Return `name` in upper case, with single spaces."""
    return " ".join(name.upper().split())


def remove_hydration(name: str) -> str:
    """Return the normalized `name` without its hydration state: "AMOXICILLIN" for "Amoxicillin anhydrous"."""
    return HYDRATION_PATTERN.sub("", normalize_name(name))


def list_hydrate_names(name: str) -> list[str]:
    """Return the normalized names of the substance `name` in every hydration state."""
    base_name = remove_hydration(name)
    return [base_name, f"ANHYDROUS {base_name}", *(f"{base_name} {word}" for word in HYDRATION_WORDS)]
