"""Every field of XGBoost's JSON, up to version 3.5, that is either read or changes no answer."""

from collections.abc import Mapping
from typing import Any

from treerules.importers.fitted.known import require_known

_BOOSTER = "name model gbtree weight_drop"
# By the name of the field that holds them. `attributes` are the user's own, and are free.
FIELDS = {
    "": "learner version",
    "learner": """attributes feature_names feature_types gradient_booster learner_model_param
        objective""",
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "objective": """name reg_loss_param poisson_regression_param tweedie_regression_param
        softmax_multiclass_param pseudo_huber_param quantile_loss_param""",
    "reg_loss_param": "scale_pos_weight",
    "poisson_regression_param": "max_delta_step",
    "tweedie_regression_param": "tweedie_variance_power",
    "softmax_multiclass_param": "num_class",
    "pseudo_huber_param": "huber_slope",
    "quantile_loss_param": "quantile_alpha",
    "gradient_booster": _BOOSTER,
    "gbtree": _BOOSTER,
    "model": "gbtree_model_param tree_info trees iteration_indptr cats weight_drop",
    "gbtree_model_param": "num_parallel_tree num_trees size_leaf_vector",
    "cats": "enc feature_segments sorted_idx",
    "enc": "offsets values type utf8_bytes",
    "trees": """base_weights categories categories_nodes categories_segments categories_sizes
        default_left id leaf_child_counts left_children loss_changes parents right_children
        split_conditions split_indices split_type sum_hessian tree_param""",
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
}


def require_known_fields(part: Mapping[str, Any], name: str = "") -> None:
    require_known("XGBoost's field", part, FIELDS[name])
    for key in part.keys() & FIELDS.keys():
        for inner in part[key] if isinstance(part[key], list) else [part[key]]:
            require_known_fields(inner, key)
