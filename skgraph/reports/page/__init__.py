"""The page and the folder that every report of a model has."""

from ._page import kept, render, report_folder, require_folder
