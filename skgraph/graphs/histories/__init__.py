"""A graph for each patient's history, and the counts of codes that it has to beat."""

from ._counts import HistoryCounts
from ._ehr import EHRGraphBuilder
from ._matching import unknown_codes
from ._plot import plot_history
from ._values import Measurements, with_text_read
from ._vocabulary import GROUP, OTHER, event_names, learnt_names
