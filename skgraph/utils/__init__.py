"""Checks of arguments, and the notes in which skgraph tells a user what to change."""

from ._notes import Note, argument, collect_notes, listening, tell, worded
from ._parameters import (
    Seed,
    as_list,
    check_count,
    check_flag,
    check_limit,
    check_number,
    check_option,
    check_size,
    listing,
    suggestion,
)
from ._routing import UnweightedScore
