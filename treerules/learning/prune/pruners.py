"""The table of pruners."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from treerules.learning.grow.criteria import Criterion
from treerules.learning.grow.finishing import with_recounted_statistics
from treerules.learning.grow.sample import Sample
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.prune.error_based import error_based
from treerules.learning.prune.held_out import reduced_error
from treerules.learning.prune.training_only import pessimistic
from treerules.model.dataset import Dataset
from treerules.model.tree import Tree


@dataclass(frozen=True)
class Pruning:
    """All that a pruner may look at. `tree` grew on `sample`, and `loss` judges `held_out` rows."""

    tree: Tree
    path: PruningPath
    sample: Sample
    held_out: Dataset | None
    criterion: Criterion
    loss: str
    options: Mapping[str, Any]

    @property
    def row_weight(self) -> float:
        return float(self.tree.weight[0] / self.sample.n_rows)


@dataclass(frozen=True)
class Pruner:
    prune: Callable[[Pruning], Tree]
    needs_held_out_rows: bool = False
    # So it cannot serve a number target, or weigh costs.
    counts_wrong_labels: bool = False


def _reduced_error(job: Pruning) -> Tree:
    return job.tree if job.held_out is None else reduced_error(job.tree, job.held_out, job.loss)


def _error_based(job: Pruning) -> Tree:
    rows, options = job.sample.rows_as_dataset(), job.options
    tree = error_based(
        job.tree, rows, options["confidence"], options["subtree_raising"], job.row_weight
    )
    return with_recounted_statistics(tree, job.sample, job.criterion)


def _cost_complexity(job: Pruning) -> Tree:
    """At a given price. Without one, `sizing` cross-validates the path instead."""
    alpha = job.options["ccp_alpha"]
    return job.path.subtree(alpha) if alpha else job.tree


PRUNERS = {
    "none": Pruner(lambda job: job.tree),
    "rep": Pruner(_reduced_error, needs_held_out_rows=True),
    "pep": Pruner(lambda job: pessimistic(job.tree, job.row_weight), counts_wrong_labels=True),
    "ebp": Pruner(_error_based, counts_wrong_labels=True),
    "ccp": Pruner(_cost_complexity),
}
