"""What scikit-learn's metadata routing needs of an estimator."""

from typing import ClassVar


class UnweightedScore:
    """A mixin for a ``score`` that takes no weights."""

    # A Pipeline that routes metadata always passes this, if only as None.
    __metadata_request__score: ClassVar = {"sample_weight": None}
