"""Handing a protected table over: its configuration, the release, and the ledger."""

from ._audit import audit_file
from ._ledger import Ledger, spent_text, write_charged
from ._release import PRIVATE, PUBLIC, Release, release
