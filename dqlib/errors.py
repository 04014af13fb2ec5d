"""The errors that users see. Each is one clear message, and its class decides the exit code."""

import difflib
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

SEE_DETAILS = "DQLIB_DEBUG=1 shows the details, which may quote the data"
USE_SPARK = "use --engine spark, and for a database a `jdbc` source"

# What a statement of ours raises inside an engine, where a value would not get the answer that it should.
TOO_LARGE, BEYOND_THE_ENGINE = "dq_too_large", "dq_beyond_the_engine"
_OF_OVERFLOW = (
    TOO_LARGE,
    "Overflow in",
    "Overflow on",
    "out of range",
    "OUT_OF_RANGE",
    "field overflow",
    "Decimal overflow",
)


class DqlibError(Exception):
    exit_code = 3


class UsageError(DqlibError):
    """A wrong option, job file or ruleset: nothing was run."""

    exit_code = 2


class RulesetError(UsageError):
    def __init__(self, reason: str, line: int, column: int, origin: str = "") -> None:
        super().__init__(f"{origin}:{line}:{column}: {reason}" if origin else f"line {line}, column {column}: {reason}")
        self.reason, self.line, self.column = reason, line, column


class SetupError(DqlibError):
    """Java or a jar is missing."""


class SourceError(DqlibError):
    """A dataset could not be read."""


class WrongGuess(SourceError):
    """A file is not what its first rows suggested, and must be read again. The message is its location."""


class CutInsideQuotes(WrongGuess):
    """A part began or ended inside a quoted value, so its file must be read as one part."""


class OtherWidth(WrongGuess):
    """Some rows suggest another width for the table, so all rows must decide it."""


class OtherKeys(WrongGuess):
    """Some JSON records would give the table other columns, so all records must decide them."""


class NoStates(DqlibError):
    """A table cannot be measured part by part after all, so the engine scans it as a whole."""


class StorageError(DqlibError):
    """A folder or an S3 prefix could not be listed, read or written."""


class ChangedError(StorageError):
    def __init__(self, location: str) -> None:
        super().__init__(f"{location} changed while it was read; run again once it is complete")


class Inconclusive(Exception):
    """A check of `dqlib doctor` cannot tell from here whether something is right or wrong."""


class PublishError(DqlibError):
    """A target did not take a result."""


class RuleError(DqlibError):
    """One rule cannot be evaluated. It becomes that rule's ERROR and touches no other."""

    exit_code = 1

    @property
    def blames_engine(self) -> bool:
        """Whether Spark might evaluate the rule. The words tell, since errors are passed on inside one another."""
        return "not supported on this engine" in str(self)


class QueryError(RuleError):
    """The engine refused a statement, or the data broke it. The message quotes no cell."""

    @property
    def blames_engine(self) -> bool:
        return True

    @classmethod
    def while_running(cls, kind: str, engines_message: str = "") -> "QueryError":
        if BEYOND_THE_ENGINE in engines_message:
            return cls(
                "a value is not supported on this engine, which would not compute it as Spark does (a rare letter, "
                f"zone or year, broken JSON, or a number that Java prints in its own way); {USE_SPARK}"
            )
        if any(sign in engines_message for sign in _OF_OVERFLOW):
            return ValueQueryError(
                "a number does not fit its type; in SQL, cast it to a wider one first, such as double"
            )
        return cls(f"the engine failed on a value ({kind}); its message is left out, since it may quote the data")


class ValueQueryError(QueryError):
    """A value breaks the statement on every engine."""

    @property
    def blames_engine(self) -> bool:
        return False


class QualityError(DqlibError):
    """The data did not pass its gate."""

    exit_code = 1


def unsupported(what: str) -> RuleError:
    return RuleError(f"{what} is not supported on this engine; {USE_SPARK}")


def is_debugging() -> bool:
    return bool(os.environ.get("DQLIB_DEBUG"))


def show_cause(text: str) -> None:
    """For DQLIB_DEBUG, right away, since most errors end as a line of a result. It may quote cells, but no secret."""
    if is_debugging():
        print(text, file=sys.stderr)


def message_for_users(error: Exception) -> str:
    """What users are told of an error. The message of one that we did not foresee could quote a cell."""
    show_cause("".join(traceback.format_exception(error, chain=False)))  # an AWS error below it may hold a token
    if isinstance(error, DqlibError):
        return str(error)
    if isinstance(error, OSError) and error.errno and error.errno > 0:  # a full disk, as a rule
        return f"the system refused: {os.strerror(error.errno)}"
    return f"unexpected {type(error).__name__}; {SEE_DETAILS}"


def raise_alone(error: DqlibError) -> NoReturn:
    """`from None` only hides a library's error from tracebacks. This lets go of it, and of the cells it quotes."""
    if is_debugging() and (cause := sys.exception()):
        show_cause("".join(traceback.format_exception(cause)))
        raise error from cause
    try:
        raise error from None
    finally:
        error.__context__ = None


@contextmanager
def about_option(name: str) -> Iterator[None]:
    """A column that a job's option cannot use spoils the run, where in a rule it would spoil that rule alone."""
    try:
        yield
    except RuleError as error:
        raise DqlibError(f"`{name}`: {error}") from None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f'; did you mean "{by_folded[close[0]]}"?' if close else ""
