"""The one adapter through which skorch trains every torch module."""

from ._custom import restore_module, train_module
from ._devices import Weights, predicting_device, resolve_device, restore, seeded
from ._net import ClassifierNet, Net, Shuffled, Step
from ._params import NestedParamsMixin
from ._train import train
