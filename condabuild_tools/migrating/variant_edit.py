"""Gives variants new pins, by editing the files that really set them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from condabuild_tools.authoring.recipe_edit import NotWrittenError, read_exactly
from condabuild_tools.authoring.variant_algebra import PinLists
from condabuild_tools.core import platforms
from condabuild_tools.core.errors import InputError
from condabuild_tools.migrating.yaml_edit import Value, with_value
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.variants import Variant, VariantFile

PINNING_KEY = "conda_forge_pinning"
#: By variant and subdir, the values that some keys must have. With no keys, its pins must stay as they are.
Wanted = Mapping[tuple[str, str], PinLists]
#: A file, and the keys that lead to a value in it.
Place = tuple[Path, tuple[str, ...]]


def own_pins(variant: Variant, subdir: str) -> PinLists:
    """What the variant's files set, with its `zip_keys` and its version of the global pinning."""
    settings, pinning = variant.on(subdir), variant.inherited(PINNING_KEY)
    pins: PinLists = {**settings.pins, "zip_keys": settings.zip_keys, PINNING_KEY: pinning and [pinning]}
    return {key: value for key, value in pins.items() if value}


class VariantEdits:
    """The variant files as they would be. Nothing is written."""

    def __init__(self, variants: Mapping[str, Variant]) -> None:
        self.variants = dict(variants)
        #: The new text of each file that changes.
        self.texts: dict[Path, str] = {}

    def move_to(self, wanted: Wanted) -> None:
        for key in dict.fromkeys(key for pins in wanted.values() for key in pins):
            values = {pair: pins.get(key, self._value(pair, key)) for pair, pins in wanted.items()}
            self._edit_in_place(key, values)
            # Bases first, as what extends them may then need no edit of its own.
            for name in sorted({name for name, _ in wanted}, key=lambda n: (len(self.variants[n].layers), n)):
                own = {subdir: value for (each, subdir), value in values.items() if each == name}
                self._override(name, key, own)

    def check(self) -> None:
        """Refuse edits that put a zipped group out of step, as in a retired variant that follows."""
        for variant in self.variants.values():
            for settings in map(variant.on, platforms.KNOWN):
                for group in settings.zip_keys:
                    if len({len(settings.pins.get(key, ())) for key in group}) > 1:
                        raise variant.layers[-1][0].error(
                            f"the new pins would leave {' and '.join(group)} with unequal lengths",
                            "zip_keys",
                            hint="Give a value for each of them, or choose the variants with --variant.",
                        )

    def _edit_in_place(self, key: str, values: Mapping[tuple[str, str], Value]) -> None:
        """Change a value where it stands, if all that read it there want the same."""
        readers: dict[Place, list[tuple[str, str]]] = defaultdict(list)
        for name, subdir in values:
            if place := self._place_of(name, subdir, key):
                readers[place].append((name, subdir))
        for place, pairs in readers.items():
            value = values[pairs[0]]
            if value and value != self._value(pairs[0], key) and all(values[pair] == value for pair in pairs):
                self._write(place, value)

    def _override(self, name: str, key: str, values: Mapping[str, Value]) -> None:
        """Set what is still missing in the variant's own file: for all platforms, or else for some."""
        file = self.variants[name].files[-1]

        def missing() -> list[str]:
            return [
                each for each, value in values.items() if value and self._value((name, each), key) != value
            ]

        places = {subdir: self._place_of(name, subdir, key) for subdir in values}
        general = [subdir for subdir, place in places.items() if not place or place[1][0] != "per_platform"]
        if set(general) & set(missing()) and all(values[each] == values[general[0]] for each in general):
            self._write((file, _keys_of(key)), values[general[0]])
        for subdir in missing():
            self._write((file, ("per_platform", subdir, *_keys_of(key))), values[subdir])

    def _value(self, pair: tuple[str, str], key: str) -> Value:
        return own_pins(self.variants[pair[0]], pair[1]).get(key) or []

    def _place_of(self, name: str, subdir: str, key: str) -> Place | None:
        for keys in (("per_platform", subdir, *_keys_of(key)), _keys_of(key)):
            for document, _ in reversed(self.variants[name].layers):
                data = document.data
                for each in keys:
                    data = (data or {}).get(each)
                if data is not None:
                    return document.path, keys
        return None

    def _write(self, place: Place, value: Value) -> None:
        file, keys = place
        try:
            text = self.texts[file] = with_value(self.texts.get(file) or read_exactly(file), keys, value)
        except NotWrittenError as error:
            raise InputError(str(error), file=file, hint="Write the values out in its place.") from None
        document = yaml_file.parse(text.removeprefix("\ufeff"), file)
        edited = document, document.validate(VariantFile)
        for name, variant in self.variants.items():
            layers = tuple(edited if layer[0].path == file else layer for layer in variant.layers)
            self.variants[name] = replace(variant, layers=layers)


def _keys_of(key: str) -> tuple[str, ...]:
    return (key,) if key in ("zip_keys", PINNING_KEY) else ("pins", key)
