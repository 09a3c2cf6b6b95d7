"""Refuses whatever a reader has not been taught, since it may change the predictions."""

import inspect
from collections.abc import Collection, Iterable
from typing import Any

from treerules.importers.fitted.neutral import NotExact

# The parameters of each scikit-learn class that is read, up to version 1.10.
_PARAMETERS = """
    alpha bootstrap categorical_features ccp_alpha class_weight criterion early_stopping init
    interaction_cst l2_regularization learning_rate loss max_bins max_depth max_features max_iter
    max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split
    min_weight_fraction_leaf monotonic_cst n_estimators n_iter_no_change n_jobs oob_score quantile
    random_state scoring splitter subsample tol validation_fraction verbose warm_start

    accept_sparse add_indicator categories check_inverse clip copy cv drop dtype
    encoded_missing_value estimator feature_name_combiner feature_names_out feature_range fill_value
    force_int_remainder_cols func handle_unknown importance_getter inv_kw_args inverse_func k
    keep_empty_features kw_args max_categories memory min_features_to_select min_frequency
    missing_values n_features_to_select norm_order percentile prefit quantile_range remainder
    score_func sparse_output sparse_threshold step steps strategy threshold transform_input
    transformer_weights transformers unit_variance unknown_value validate verbose_feature_names_out
    with_centering with_mean with_scaling with_std
"""


def require_known(what: str, found: Iterable[Any], known: str | Collection[Any]) -> None:
    """`known` may be words in one string."""
    allowed = known.split() if isinstance(known, str) else known
    for item in found:
        if item not in allowed:
            raise NotExact(
                f"{what} {item!r}",
                "this version of treerules does not know it, and it may change the predictions. "
                "Upgrade treerules, or refit without it",
            )


def require_known_parameters(estimator: Any) -> None:
    """A new parameter passes at its default, which scikit-learn chooses to behave as before."""
    changed = (
        name
        for name, parameter in inspect.signature(type(estimator)).parameters.items()
        if name not in _PARAMETERS.split()
        and repr(getattr(estimator, name, parameter.default)) != repr(parameter.default)
    )
    require_known(f"{type(estimator).__name__}'s parameter", changed, ())
