"""Baselines for graph embedding in skgraph. torch is imported only when InfoGraph is used."""

import lazy_loader

import skgraph as sg

__getattr__, _, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"_infograph": ["InfoGraphEmbedder"], "_wl": ["WLEmbedder"]}
)


@sg.hookimpl
def skgraph_models() -> dict[str, str]:
    """Register the embedders by name."""
    return {
        "wl": "skgraph_baselines:WLEmbedder",
        "infograph": "skgraph_baselines:InfoGraphEmbedder",
    }
