"""A model on a public embedder's vectors, under patient-level differential privacy."""

from ._model import PrivateVectorModel
