"""The one source of randomness in a history."""

import random


class Chance(random.Random):
    """Each history has its own rate for each feature and mishap, and leaves many out altogether.

    So some histories are full of one rare thing, and others get far because little goes wrong.
    """

    def __init__(self, seed):
        super().__init__(seed)
        self.is_calm = False
        """From now on nothing goes wrong, so the run must end."""
        self._factors = {}

    def feature(self, name, rate):
        if name not in self._factors:
            self._factors[name] = self.choice([0, 0, 1, 1, 3])
        return self.random() < rate * self._factors[name]

    def mishap(self, name, rate):
        return not self.is_calm and self.feature(name, rate)
