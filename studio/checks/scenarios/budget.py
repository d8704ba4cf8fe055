"""A limit on the money and the model calls that scenario runs spend together."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from studio.text import count


@dataclass
class Spending:
    """A number of model calls, and their cost."""

    calls: int = 0
    dollars: float = 0.0


class Budget:
    """What all the runs together may spend. Once it is used up, `stopped` says so and no call starts."""

    def __init__(self, max_dollars: float | None = None, max_calls: int | None = None) -> None:
        self.max_dollars, self.max_calls = max_dollars, max_calls
        self.spent = Spending()
        self.unpriced = 0
        """Answers that `spent` lacks, because their price is unknown."""
        self.stopped: str | None = None
        self.trial_runs = 1
        """How many runs must still go one at a time, to measure what a run costs."""
        self._max_call_cost: dict[str, float] = {}
        self._max_run = Spending()
        self._reserved = 0.0

    def room(self) -> float:
        """How many runs may be under way at once, so that the budget ends between runs and not inside all."""
        if self.max_dollars is None and self.max_calls is None:
            return math.inf
        if self.trial_runs > 0:
            return 1
        run = self._max_run
        pairs = (
            (self.max_dollars, self.spent.dollars, run.dollars),
            (self.max_calls, self.spent.calls, run.calls),
        )
        fitting = [(limit - spent) // each for limit, spent, each in pairs if limit is not None and each]
        return max(1, min(fitting, default=math.inf))

    def run_finished(self, spent: Spending) -> None:
        self.trial_runs -= spent.calls > 0
        most = self._max_run
        self._max_run = Spending(max(most.calls, spent.calls), max(most.dollars, spent.dollars))

    def has_no_cost_estimate(self, model: str) -> bool:
        """Under a budget, a model's first call goes alone, since only its answer tells what one costs."""
        return self.max_dollars is not None and model not in self._max_call_cost

    def permits(self, model: str, *, is_free: bool) -> bool:
        """A call is taken to cost as much as the model's most expensive one so far."""
        if self.max_calls is not None and self.spent.calls >= self.max_calls:
            self.stopped = self.stopped or f"it reached its limit of {count(self.max_calls, 'call')}"
        if self.max_dollars is not None and not is_free:
            left = self.max_dollars - self.spent.dollars - self._reserved
            if left <= 0 or self._max_call_cost.get(model, 0.0) > left + 1e-12:
                self.stopped = self.stopped or f"another call could pass the budget of ${self.max_dollars:g}"
        return self.stopped is None

    @contextmanager
    def call(self, model: str) -> Iterator[None]:
        price = self._max_call_cost.get(model, 0.0)
        self.spent.calls += 1
        self._reserved += price
        try:
            yield
        finally:
            self._reserved -= price

    def charge(self, model: str, cost: float | None) -> None:
        self.spent.dollars += cost or 0.0
        self.unpriced += cost is None
        self._max_call_cost[model] = max(self._max_call_cost.get(model, 0.0), cost or 0.0)
        if cost is None and self.max_dollars is not None:
            self.stopped = (
                f"the price of {model} is unknown, so no budget can be kept; limit the calls instead"
            )
