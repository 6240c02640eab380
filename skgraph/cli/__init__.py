"""The ``skgraph`` command."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ._arguments import parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : list of str, optional
        The arguments; by default the process's.

    Returns
    -------
    int
        0 on success, 1 if a fit or an audit failed, 2 for bad input and 130 if interrupted.

    Examples
    --------
    >>> from skgraph.cli import main
    >>> main(["study", "no-such-file.csv"])
    2
    """
    args = parser().parse_args(argv)
    args.argv = list(sys.argv[1:] if argv is None else argv)
    try:
        # Imported here so that --help does not wait for pandas and scikit-learn.
        run = importlib.import_module(f"._{args.command}", __name__).run

        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_note
            return run(args)
    except (ValueError, ImportError) as error:
        return _fail(str(error), error, 2)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(message, error, 2)
    except KeyboardInterrupt as error:
        resumes = " Run the same command again to resume." * (args.command == "study")
        return _fail(f"Interrupted.{resumes}", error, 130)


def _show_note(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"Note: {message}", file=sys.stderr)


def _fail(message: str, error: BaseException, status: int) -> int:
    # The notes say what a ledger was charged.
    print(f"skgraph: error: {message}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return status
