"""Turns a list of offers into rows of radio buttons, and the CSS conditions that make them work unscripted.

Each row holds only the options that exist after the choices above it. Where those differ, as the platforms
of two variants may, the page has a row for each set of options and shows one of them. Every row starts with
an option checked, so no choice leads nowhere. What several offers share is on the page once.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Choice(NamedTuple):
    question: str
    option: str
    #: Shown beside the option.
    hint: str = ""


@dataclass(frozen=True)
class Offer:
    """What to show for one series of choices. The first offer of a list is shown first."""

    choices: tuple[Choice, ...]
    panels: tuple[Hashable, ...]


#: The choices that one row of radio buttons gives.
Row = tuple[Choice, ...]
#: For each of some rows, the ids of the buttons of which one must be checked.
Condition = tuple[tuple[str, ...], ...]


@dataclass
class Picker:
    #: The id in the page of each row and panel. A row's buttons are ID-0, ID-1 and so on.
    rows: dict[Row, str] = field(default_factory=dict)
    panels: dict[Hashable, str] = field(default_factory=dict)
    #: By id, the conditions of which one must hold for it to be shown.
    conditions: dict[str, list[Condition]] = field(default_factory=dict)
    #: The offers that have each panel.
    offers: dict[Hashable, list[Offer]] = field(default_factory=dict)

    def caption(self, panel: Hashable) -> str:
        """Name the options that lead to a panel, for a browser that shows all panels at once."""
        columns = zip(*(offer.choices for offer in self.offers[panel]), strict=False)
        options = (", ".join(dict.fromkeys(choice.option for choice in column)) for column in columns)
        return " · ".join(filter(None, options))


def picker(offers: Sequence[Offer]) -> Picker:
    result = Picker()
    for offer in offers:
        for panel in offer.panels:
            result.offers.setdefault(panel, []).append(offer)
    if offers:
        result.conditions = _conditions(result, offers, depth=0)
    return result


def _conditions(result: Picker, offers: Sequence[Offer], depth: int) -> dict[str, list[Condition]]:
    """Add the rows and panels of offers that agree in their first `depth` choices. Return when each shows."""
    if len(offers[0].choices) == depth:
        return {result.panels.setdefault(panel, f"p{len(result.panels)}"): [()] for panel in offers[0].panels}
    by_choice: dict[Choice, list[Offer]] = {}
    for offer in offers:
        by_choice.setdefault(offer.choices[depth], []).append(offer)
    row = result.rows.setdefault(tuple(by_choice), f"r{len(result.rows)}")
    branches = [_conditions(result, chosen, depth + 1) for chosen in by_choice.values()]

    buttons: dict[tuple[str, Condition], list[str]] = {}
    for number, branch in enumerate(branches):
        for part, own in branch.items():
            for rest in own:
                buttons.setdefault((part, rest), []).append(f"{row}-{number}")
    conditions: dict[str, list[Condition]] = {row: [()]}
    for (part, rest), ids in buttons.items():
        # One button of a row is always checked, so there is no need to name them all.
        conditions.setdefault(part, []).append(rest if len(ids) == len(branches) else (tuple(ids), *rest))
    return conditions
