"""GraphSAGE and HinSAGE, which classify the patients of a graph or learn their survival."""

from ._classifiers import GraphSAGEClassifier, HinSAGEClassifier
from ._labels import check_labels
from ._survival import GraphSAGESurvival, HinSAGESurvival
