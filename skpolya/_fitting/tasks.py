"""Running independent pieces of a fit through joblib."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs

Result = TypeVar("Result")
Arguments = Sequence[tuple[Any, ...]]

_SHORT_STAGE = 0.05  # Seconds. A round trip through a pool takes about a third of this.
_SHORT_FIT = 1.0  # Seconds. Starting processes takes about half of this.
_MAX_THREADS = 8  # Each holds a copy of the rows that it sorts.
_BLOCK = 2**18


def blocks_of(n_rows: int, size: int | None = None) -> list[tuple[slice]]:
    """Return the arguments of tasks that go through the rows in order, a block each."""
    size = size or _BLOCK
    return [(slice(start, start + size),) for start in range(0, n_rows, size)]


@dataclass(frozen=True)
class Workers:
    """How a fit's tasks run. Each task carries its own seed, so results do not depend on this.

    The methods call a ``function`` on each tuple of ``arguments``, and keep their order. ``label``
    names a task to the user, and ``seconds`` is a guess at the time of all the tasks together.

    Attributes
    ----------
    began : when the fit did.
    expected : a guess at the seconds of work that lie ahead.
    """

    n_jobs: int | None = None
    verbose: int = 0
    began: float = field(default_factory=perf_counter)
    expected: float = 0.0

    def expecting(self, seconds: float) -> "Workers":
        """Return these workers, told of the work ahead."""
        return replace(self, expected=seconds)

    def map(
        self, function: Callable[..., Result], arguments: Arguments, label: str, seconds: float
    ) -> list[Result]:
        """Run tasks on joblib's back end, by default in processes.

        Tasks too short to repay those run in line, unless the choice is left to a
        `joblib.parallel_config`. Threads would not do: they contend for the interpreter's lock and
        for the threads of the BLAS.
        """
        whole = perf_counter() - self.began + max(seconds, self.expected)
        is_short = len(arguments) < 2 or seconds < _SHORT_STAGE or whole < _SHORT_FIT
        n_jobs = 1 if is_short and self.n_jobs is not None else self.n_jobs
        pool = Parallel(n_jobs, return_as="generator" if self.verbose else "list", max_nbytes=None)
        return list(self._run(pool, function, arguments, label))

    def scan(
        self, function: Callable[..., Result], arguments: Arguments, label: str, seconds: float
    ) -> Iterator[Result]:
        """Run passes over the rows on threads, since copying the rows would take as long."""
        is_short = len(arguments) < 2 or seconds < _SHORT_STAGE
        n_jobs = 1 if is_short else min(effective_n_jobs(self.n_jobs), _MAX_THREADS)
        pool = Parallel(n_jobs, backend="threading", return_as="generator")
        return self._run(pool, function, arguments, label if seconds >= _SHORT_STAGE else "")

    def _run(
        self, pool: Parallel, function: Callable[..., Result], arguments: Arguments, label: str
    ) -> Iterator[Result]:
        for done, result in enumerate(pool(delayed(function)(*each) for each in arguments), 1):
            if self.verbose and label:
                print(f"[skpolya] {label} {done} of {len(arguments)} done", flush=True)
            yield result
