"""End a command with one line, not a traceback, when its input or its machine is at fault."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, NoReturn, TextIO

from lookeverywhere.errors import InputError, ToyError, is_out_of_memory


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        with redirect_stdout(_Stdout(sys.stdout)):
            yield
    except (InputError, ToyError) as error:
        from lookeverywhere.report.text import printable

        _fail(printable(str(error)), 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if is_out_of_memory(error):
            _fail("Out of memory. Allow more, or lower --jobs or the number of events.", 1)
        raise
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and print that error too
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _fail(message: str, status: int) -> NoReturn:
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)


class _Stdout:
    """Standard output that escapes what its encoding lacks, and names itself when it fails."""

    def __init__(self, stream: TextIO | None) -> None:
        if stream is None:
            raise InputError("Standard output is closed. Send it to a file or to /dev/null.")
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write to standard output: {error.strerror}. "
                "Send it elsewhere. A result in --out is not affected."
            ) from error
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
