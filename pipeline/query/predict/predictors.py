"""Load the predictor of a run. That of `precedent` needs no torch, whose import takes longer than a query."""

from models.core.graph import Graph
from models.core.predictor import Predictor
from models.precedent.settings import PrecedentSettings
from pipeline.runs.store import Run


def load_predictor(run: Run, graph: Graph, device: str) -> Predictor:
    """Return the predictor of `run` on `graph`, which extends the run's graph with unseen entities."""
    if not run.is_precedent:
        from models.core.top_answers import ModelPredictor

        return ModelPredictor(run.load_model(graph, device))
    settings, is_format_1 = run.read_settings(PrecedentSettings), run.manifest["format"] == 1
    if graph.target_relation_id is not None and not is_format_1:
        from models.precedent.inductive.network import list_weight_shapes
        from models.precedent.inductive.predictor import InductivePredictor

        return InductivePredictor(
            graph, settings, run.read_weights(list_weight_shapes(run.graph, settings.dim))
        )
    from models.precedent.fact_index import FactIndex
    from models.precedent.predictor import FactPredictor
    from models.precedent.scorer import list_scorer_shapes

    index = FactIndex(graph, settings.use_name, is_format_1)
    return FactPredictor(index, settings, run.read_weights(list_scorer_shapes(index, settings.dim)))
