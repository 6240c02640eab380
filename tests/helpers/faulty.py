"""Models that misbehave on purpose, where worker processes can import them."""

import os
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info


class Faulty(LogisticRegression):
    """Log each fit's process and threads in `folder`, and at the chosen fits, exit or interrupt."""

    def __init__(self, folder=None, *, exits_at=(), interrupts_at=(), C=1.0):
        super().__init__(C=C)
        self.folder, self.exits_at, self.interrupts_at = folder, exits_at, interrupts_at

    def fit(self, X, y, sample_weight=None):
        threads = max(pool["num_threads"] for pool in threadpool_info())
        with Path(self.folder, "log").open("ab") as log:
            log.write(f"{os.getpid():9} {threads:3}\n".encode())
            log.flush()
            number = log.tell() // 14
        if number in self.exits_at:
            os._exit(1)
        if number in self.interrupts_at:
            raise KeyboardInterrupt
        plain = LogisticRegression(C=self.C).fit(X, y, sample_weight)
        vars(self).update({name: v for name, v in vars(plain).items() if name.endswith("_")})
        return self


def logged(folder):
    """Return the process and threads of each fit so far."""
    return [tuple(map(int, line.split())) for line in Path(folder, "log").read_text().splitlines()]
