"""The context of every command: one-line errors and warnings, Ctrl-C, and the Dask client."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import click


class CommandError(click.ClickException):
    """A usage or input error, printed without a traceback."""

    exit_code = 2


@contextmanager
def open_command_context(scheduler: str | None = None) -> Iterator[None]:
    try:
        with warnings.catch_warnings(), _announce_compilation(), ExitStack() as stack:
            warnings.showwarning = lambda message, *_, **__: click.echo(
                f"Warning: {message}", err=True
            )
            if scheduler:
                _connect_to_cluster(scheduler, stack)
            yield
    except BrokenPipeError:
        raise  # Click ends quietly, as `| head` expects.
    except OSError as error:
        raise CommandError(
            f"{error.filename}: {error.strerror}." if error.filename else str(error)
        ) from None
    except ValueError as error:
        raise CommandError(str(error)) from None
    except KeyboardInterrupt:
        click.echo("\nInterrupted.", err=True)
        os._exit(130)  # A normal exit would wait for the threads to finish their blocks.


@contextmanager
def _announce_compilation() -> Iterator[None]:
    from numba.core import event

    class CompilationListener(event.Listener):
        is_announced = False

        def on_start(self, _: Any) -> None:
            if not self.is_announced:
                self.is_announced = True
                print(
                    "Compiling for this machine. The result is cached for later runs.",
                    file=sys.stderr,
                )

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", CompilationListener()):
        yield


def _connect_to_cluster(address: str, stack: ExitStack) -> None:
    if find_spec("distributed") is None:
        raise ValueError('--scheduler needs Dask. Install it with: pip install "dask[distributed]"')
    import joblib
    from distributed import Client

    stack.enter_context(Client(address, timeout=10))
    stack.enter_context(joblib.parallel_config(backend="dask"))
