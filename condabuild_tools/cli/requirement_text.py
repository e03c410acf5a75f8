"""A recipe's requirements against its source's as lines of text, for the terminal and for a reviewer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from condabuild_tools.core.secrets import for_the_public

if TYPE_CHECKING:
    from condabuild_tools.authoring.requirement_review import Mismatch, RequirementReview


def review_lines(review: "RequirementReview") -> Iterator[str]:
    """Yield a verdict, and then a line for each mismatch."""
    if review.problem:
        yield f"{review.recipe}: the requirements were not compared: {review.problem}"
    else:
        verdict = "differ from" if review.mismatches else "agree with"
        yield f"{review.recipe}: the requirements {verdict} the source's {review.metadata}"
    yield from (for_the_public(_line(each)) for each in review.mismatches)


def _line(each: "Mismatch") -> str:
    if each.change == "added":
        return f"+ {each.section}: the source needs {each.source}, which the recipe lacks"
    if each.change == "changed":
        return f"~ {each.section}: the source needs {each.source}, but the recipe has {each.recipe or 'none'}"
    why = f"is optional in the source ({each.source})" if each.source else "the source does not list"
    return f"- {each.section}: the recipe has {each.recipe}, which {why}"
