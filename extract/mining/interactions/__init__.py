"""The relations `interacts_with` and `contraindicated_in`."""

INTERACTION_RELATION = "interacts_with"
CONTRAINDICATION_RELATION = "contraindicated_in"
CONTRAINDICATED, UNSPECIFIED = "contraindicated", "unspecified"
PROHIBITIONS = (CONTRAINDICATED, "avoid")
MECHANISMS = ("pharmacodynamic", "pharmacokinetic", UNSPECIFIED)
# The most serious management has the lowest rank.
MANAGEMENT_RANKS = {
    name: rank for rank, name in enumerate([CONTRAINDICATED, "avoid", "adjust_dose", "monitor", UNSPECIFIED])
}
