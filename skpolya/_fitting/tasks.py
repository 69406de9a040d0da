"""Running independent pieces of a fit through joblib."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from joblib import Parallel, delayed

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """How tasks run. Each task carries its own seed, so results do not depend on this."""

    n_jobs: int | None = None
    verbose: int = 0

    def worth(self, seconds: float) -> "Workers":
        """Return these workers for tasks of about ``seconds`` in all; short ones run in line."""
        return self if seconds > 0.3 else Workers(1, self.verbose)

    def map(
        self, function: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], label: str
    ) -> list[Result]:
        """Call ``function`` on each tuple of ``arguments``; ``label`` names a task to the user."""
        tasks = [delayed(function)(*each) for each in arguments]
        results = []
        for result in Parallel(self.n_jobs, return_as="generator", prefer="threads")(tasks):
            results.append(result)
            if self.verbose:
                print(f"[skpolya] {label} {len(results)} of {len(tasks)} done", flush=True)
        return results
