"""Running independent pieces of a fit through joblib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

type Arguments = Sequence[tuple[Any, ...]]

_MAX_THREADS = 8  # Each holds a copy of the rows that it sorts.
_BLOCK = 2**18  # Rows in a pass: enough to repay a thread, few enough to stay in cache.


def blocks_of(n_rows: int, size: int | None = None) -> list[tuple[slice]]:
    """Return the arguments of tasks that go through the rows in order, a block each."""
    size = size or _BLOCK
    return [(slice(start, start + size),) for start in range(0, n_rows, size)]


@dataclass(frozen=True)
class Workers:
    """How a fit's tasks run. Each task carries its own seed, so results do not depend on this.

    The methods call a ``function`` on each tuple of ``arguments``, and keep their order.

    Attributes
    ----------
    n_jobs : as in joblib. None leaves the choice to a `joblib.parallel_config`.
    verbose : whether to print a line, with the tasks' label, as each ends.
    is_small : whether the fit would be over before worker processes had started.
    """

    n_jobs: int | None = 1
    verbose: bool = False
    is_small: bool = False

    def _runs_in_line(self, n_tasks: int) -> bool:
        if self.n_jobs is None:
            return effective_n_jobs(None) == 1
        return self.n_jobs == 1 or self.is_small or n_tasks < 2

    def map[Result](
        self, function: Callable[..., Result], arguments: Arguments, label: str
    ) -> list[Result]:
        """Run tasks on joblib's back end, by default in processes."""
        results: Iterable[Result] = (function(*each) for each in arguments)
        if not self._runs_in_line(len(arguments)):
            pool = Parallel(self.n_jobs, max_nbytes=None)
            results = pool(delayed(function)(*each) for each in arguments)
        return list(self._reported(results, len(arguments), label))

    def scan[Result](
        self, function: Callable[..., Result], arguments: Arguments
    ) -> Iterator[Result]:
        """Run passes over the rows on threads, since copying the rows would take as long."""
        if self.n_jobs == 1 or len(arguments) < 2:
            return (function(*each) for each in arguments)
        n_threads = min(effective_n_jobs(self.n_jobs), _MAX_THREADS)
        pool = Parallel(n_threads, backend="threading", return_as="generator")
        return pool(delayed(function)(*each) for each in arguments)

    def _reported[Result](
        self, results: Iterable[Result], total: int, label: str
    ) -> Iterator[Result]:
        for done, result in enumerate(results, 1):
            if self.verbose:
                print(f"[skpolya] {label} {done} of {total} done", flush=True)
            yield result
