"""The `import` stage: a dataset from a user's table of triples, or from train, valid and test files."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS, Dataset, match_rows, write_dataset
from pipeline.datasets.conversion import build_dataset
from pipeline.datasets.graph_files import read_graph
from pipeline.datasets.splitting import SplitSettings
from pipeline.errors import InputError
from pipeline.readers.tabular import TableSource
from pipeline.storage import paths


@dataclass(frozen=True)
class ImportResult:
    """`overlap_counts[earlier_split, later_split]` counts the `later_split` rows in `earlier_split`."""

    dataset: Dataset
    overlap_counts: dict[tuple[str, str], int]
    notes: list[str]

    def __str__(self) -> str:
        counts = self.dataset.compute_counts()
        lines = [*self.notes, f"{self.dataset.location or 'In memory'}: {self.dataset}."]
        if false_count := sum(counts.get(f"{split}_false", 0) for split in SPLIT_NAMES):
            lines.append(f"Kept {false_count:,} false triples apart.")
        if mined_count := len(self.dataset.concat_triples("mined")):
            lines.append(f"Marked {mined_count:,} training triples as mined from text.")
        lines += [
            f"The splits overlap, which inflates scores: {count:,} of {counts[later_split]:,} "
            f"{later_split} triples are also in {earlier_split}."
            for (earlier_split, later_split), count in self.overlap_counts.items()
            if count
        ]
        return "\n".join(lines)


def import_graph(
    source: TableSource,
    output_directory: Path | None,
    bipartite: bool = False,
    columns: list[str] | None = None,
    settings: SplitSettings | None = None,
) -> ImportResult:
    """Build a dataset from the table or directory `source`, and write it to `output_directory`, if given.

    `columns` is the order in files without a header. `settings` divide a table that has no splits.
    """
    if output_directory and isinstance(source, Path) and paths.is_same_path(source, output_directory):
        raise InputError(f"{output_directory} is the file or directory to import. Choose another --out.")
    if columns and sorted(columns) != TRIPLE_COLUMNS:
        raise InputError(
            f"--columns is {','.join(columns)}, and must have head, relation and tail once each."
        )
    graph = read_graph(source, columns, settings)
    dataset, tables = build_dataset(graph, bipartite), graph.tables
    overlap_counts = {
        (earlier_split, later_split): int(match_rows(tables[later_split], tables[earlier_split]).sum())
        for earlier_split, later_split in combinations(SPLIT_NAMES, 2)
    }
    if output_directory:
        dataset = write_dataset(dataset, output_directory)
    return ImportResult(dataset, overlap_counts, graph.notes)
