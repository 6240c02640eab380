"""Fitted models in files that run no code when they are opened."""

from ._file import dumps, is_from_fit, load, save, takes_histories
from ._guarantee import guarantee_of, guarantee_text, protectors
from ._walk import parts
