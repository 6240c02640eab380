"""Boosted survival models for skgraph. XGBoost is imported only when one is used."""

import lazy_loader

import skgraph as sg

__getattr__, _, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"_aft": ["XGBoostAFT"], "_cox": ["XGBoostCox"]}
)


@sg.hookimpl
def skgraph_models() -> dict[str, str]:
    """Register the models by name."""
    return {
        "xgboost-cox": "skgraph_xgboost:XGBoostCox",
        "xgboost-aft": "skgraph_xgboost:XGBoostAFT",
    }
