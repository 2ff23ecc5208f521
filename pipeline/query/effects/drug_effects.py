"""Gather the text triples by drug: one row per set of active moieties, route, relation and concept."""

from extract.mining.interactions import UNSPECIFIED
from pipeline.storage.text_triples import MANAGEMENT_RANK_SQL, PROBABLE_SCORE

DRUG_EFFECTS_TABLE = "drug_effects"
DRUG_EFFECT_COLUMN_DESCRIPTIONS = {
    "drug": "The names of the active moieties, sorted and joined by ` / `",
    "moieties": "Their UNIIs, sorted. An active without a moiety has its own UNII, or else its name",
    "route": "One route of administration, or null if the product states none",
    "relation": "As in the text triples",
    "concept": "As in the text triples",
    "concept_id": "As in the text triples",
    "label_count": "How many of the drug's labels say so",
    "drug_label_count": "How many labels the drug has for this route",
    "min_frequency": "The lowest of the labels' frequencies, as a fraction",
    "max_frequency": "The highest of the labels' frequencies",
    "min_placebo_frequency": "The lowest frequency with placebo",
    "max_placebo_frequency": "The highest frequency with placebo",
    "boxed_warning": "Whether any of the labels says so in a boxed warning",
    "mechanism": "For an interaction, the mechanism that most of the labels specify",
    "management": "For an interaction, the most serious management in any of the labels",
    "label_types": "The kinds of label that say so, such as human or animal",
    "score": "The highest score",
    "set_id": "One label that says so: one with `max_frequency` or `management`, else the highest score",
}
# Defines `drug_products` and `drugs`. A kit has the moieties and the routes of all its parts.
DRUGS_SQL = """
    WITH RECURSIVE
        kit_members(root_id, product_id, routes) AS (
            SELECT product_id, product_id, routes FROM products WHERE kit_id IS NULL
            UNION ALL SELECT root_id, products.product_id, products.routes
            FROM products JOIN kit_members ON kit_id = kit_members.product_id
        ),
        active_moieties AS (
            SELECT product_id,
                unnest(if(len(moieties) > 0, moieties, [coalesce(unii, upper(name))])) AS moiety,
                if(len(moieties) > 0, moiety_names, [name]) AS names
            FROM ingredients WHERE role = 'active'
        ),
        product_moieties AS (
            SELECT root_id, list_sort(list_distinct(list(upper(moiety)))) AS moieties,
                array_to_string(list_sort(list_distinct(flatten(list(
                    list_transform(names, lambda name: lower(name))
                )))), ' / ') AS drug
            FROM active_moieties JOIN kit_members USING (product_id) GROUP BY root_id
        ),
        product_routes AS (SELECT root_id, unnest(routes) AS route FROM kit_members),
        drug_products AS MATERIALIZED (
            SELECT DISTINCT set_id, name AS head, drug, moieties, route,
                dense_rank() OVER (ORDER BY moieties, route) AS drug_index
            FROM product_moieties LEFT JOIN product_routes USING (root_id)
            JOIN products ON root_id = product_id
        ),
        drugs AS (
            SELECT drug_index, mode(drug ORDER BY drug) AS drug, any_value(moieties) AS moieties,
                any_value(route) AS route, count(DISTINCT set_id) AS drug_label_count
            FROM drug_products GROUP BY drug_index
        )
"""
# Needs the views `labels`, `products`, `ingredients` and `text_triples`.
DRUG_EFFECTS_QUERY = f"""
    {DRUGS_SQL},
        label_effects AS (
            SELECT drug_index, set_id, relation, concept, min(concept_id) AS concept_id,
                max(frequency) AS frequency, arg_max_null(placebo_frequency, (frequency, placebo_frequency))
                    FILTER (frequency IS NOT NULL) AS placebo_frequency,
                bool_or(boxed_warning) AS boxed_warning, max(score) AS score,
                min(mechanism) AS mechanism, arg_min(management, {MANAGEMENT_RANK_SQL}) AS management
            FROM text_triples JOIN drug_products USING (set_id, head)
            WHERE score >= {PROBABLE_SCORE} GROUP BY drug_index, set_id, relation, concept
        ),
        effects AS (
            SELECT drug_index, relation, concept, min(concept_id) AS concept_id, count(*) AS label_count,
                min(frequency) AS min_frequency, max(frequency) AS max_frequency,
                min(placebo_frequency) AS min_placebo_frequency,
                max(placebo_frequency) AS max_placebo_frequency, bool_or(boxed_warning) AS boxed_warning,
                list_sort(list(DISTINCT type)) AS label_types, max(score) AS score,
                coalesce(mode(nullif(mechanism, '{UNSPECIFIED}') ORDER BY mechanism), min(mechanism))
                    AS mechanism,
                arg_min(management, {MANAGEMENT_RANK_SQL}) AS management,
                max((coalesce(frequency, -{MANAGEMENT_RANK_SQL}, -1), score, set_id))[3] AS set_id
            FROM label_effects JOIN labels USING (set_id) GROUP BY drug_index, relation, concept
        )
    SELECT {", ".join(DRUG_EFFECT_COLUMN_DESCRIPTIONS)} FROM effects JOIN drugs USING (drug_index)
    ORDER BY drug, drug_index, relation, label_count DESC, concept
"""
