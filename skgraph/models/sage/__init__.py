"""GraphSAGE and HinSAGE, the classifiers of patients in a graph."""

from ._classifiers import GraphSAGEClassifier, HinSAGEClassifier
from ._labels import check_labels
