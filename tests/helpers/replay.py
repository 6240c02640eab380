"""An audit of every noisy sum that a fit asks for."""

import numpy as np

from skgraph.guarantees import Allowance, import_diffprivlib


def needed(epsilon=2):
    """Return diffprivlib's noise for a sum that one patient moves by one."""
    mechanisms = import_diffprivlib().mechanisms
    return (
        mechanisms.GaussianAnalytic(epsilon=epsilon, delta=1e-6, sensitivity=1).variance(0) ** 0.5
    )


class Replay:
    """Hears each true sum. After the first fit, it gives that fit's answers again."""

    def __init__(self, monkeypatch):
        self.first, self.sums, self.answers, self.spreads = [], [], [], []
        real = Allowance.measure

        def measure(allowance, sums, share):
            answer = real(allowance, sums, share)
            self.sums.append(sums.astype(float))
            if len(self.sums) > len(self.answers):
                self.first.append(self.sums[-1])
                self.answers.append(answer)
                self.spreads.append(allowance.spread(share))
            return self.answers[len(self.sums) - 1].copy()

        monkeypatch.setattr(Allowance, "measure", measure)

    def fit(self, estimator, *data):
        self.sums = []
        return estimator.fit(*data)

    def moves(self):
        """Return how far each sum of the last fit lay from the first fit's."""
        pairs = zip(self.first, self.sums, strict=True)
        return np.array([np.linalg.norm(old - new) for old, new in pairs])
