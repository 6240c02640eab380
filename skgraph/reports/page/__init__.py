"""The page that every report of a model has."""

from ._page import kept, render
