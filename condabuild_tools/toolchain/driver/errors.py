"""Turns conda-build's exceptions into causes."""

import contextlib
import traceback
from collections.abc import Iterator, Sequence

import yaml

from .messages import Failure, Mistake
from .rattler_renderer import WrongRecipeError


class MistakeError(Exception):
    def __init__(self, problem: str, mistake: Mistake) -> None:
        super().__init__(problem)
        self.mistake = mistake


class LimitError(MistakeError):
    """A recipe, or the staged `file`, is over a limit. It gets there on the last of `lines`."""

    def __init__(self, problem: str, file: str | None = None, lines: Sequence[str] = ()) -> None:
        super().__init__(problem, {"file": file, "text": "\n".join(lines), "line": len(lines) - 1})


@contextlib.contextmanager
def reading_yaml(text: str, file: str | None = None) -> Iterator[None]:
    """Raise MistakeError for a mistake in `text`, which is what Jinja and selectors made of a file."""
    try:
        yield
    except Exception as error:
        # conda-build fails while it makes an exception of its own for this.
        cause = error if isinstance(error, yaml.YAMLError) else error.__context__
        if not isinstance(cause, yaml.MarkedYAMLError):
            raise
        mark = cause.problem_mark
        if cause.context_mark and ("simple key" in cause.context or "scanning a quoted" in cause.context):
            # The parser notices these only on a later line.
            mark = cause.context_mark
        problem = ", ".join(filter(None, (cause.context, cause.problem)))
        raise MistakeError(
            f"is not valid YAML: {problem}", {"file": file, "text": text, "line": mark.line}
        ) from None


def failure_of(error: BaseException) -> Failure:
    kind = type(error).__name__
    try:
        message = str(error)
    except Exception:
        # Some lack the attributes that conda's base class prints.
        message = "\n".join(map(str, error.args))
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        message = "conda-build stopped, for the reason that ends its log"
    is_past_the_last = (
        isinstance(error, IndexError)
        and traceback.extract_tb(error.__traceback__)[-1].name == "extract_single_output_text"
    )
    if is_past_the_last or "Couldn't extract raw recipe text" in message:
        # It looks for each output in the text as it was before Jinja ran.
        kind, message = "OutputTextError", "conda-build finds fewer outputs in the text than the recipe makes"
    failure: Failure = {"error": message.strip() or kind, "kind": kind}
    if isinstance(error, MistakeError):
        failure["mistake"] = error.mistake
    elif isinstance(error, WrongRecipeError):
        failure["line"] = error.line
    return failure
