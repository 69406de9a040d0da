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
    threads: bool = False

    def worth(self, seconds: float, threads: bool = False) -> "Workers":
        """Suit these workers to tasks of roughly ``seconds`` in all.

        Tasks too short to repay a pool run in line, unless the choice is left to a
        `joblib.parallel_config`. Ask for ``threads`` if the tasks spend their time in NumPy.
        """
        short = self.n_jobs is not None and seconds < (0.1 if threads else 1.0)
        return Workers(1 if short else self.n_jobs, self.verbose, threads)

    def map(
        self, function: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], label: str
    ) -> list[Result]:
        """Call ``function`` on each tuple of ``arguments``; ``label`` names a task to the user."""
        tasks = [delayed(function)(*each) for each in arguments]
        results = []
        prefer = "threads" if self.threads else None
        for result in Parallel(self.n_jobs, return_as="generator", prefer=prefer)(tasks):
            results.append(result)
            if self.verbose:
                print(f"[skpolya] {label} {len(results)} of {len(tasks)} done", flush=True)
        return results
