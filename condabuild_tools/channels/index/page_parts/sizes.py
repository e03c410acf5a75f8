"""Charts of each package's size from release to release, with a line for each variant."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from condabuild_tools.channels.channel import subdir_of
from condabuild_tools.channels.index.page_parts.contents import Contents
from condabuild_tools.channels.index.page_parts.history import RELEASES_SHOWN
from condabuild_tools.channels.release_record import Release, live
from condabuild_tools.channels.yanks import Yanks
from condabuild_tools.core.versions import natural_order

#: Only the largest packages get a chart.
CHARTS_SHOWN = 12
#: A chart's own units. The page stretches it to fit.
WIDTH, HEIGHT = 600, 200

#: A package's size by the position of the release.
_Sizes = dict[int, int]


@dataclass(frozen=True)
class Line:
    #: Variants that share a package share a line.
    variants: list[str]
    #: The same in every chart, so that a variant keeps its colour.
    style: int
    points: list[tuple[int, int]]
    first_size: int
    last_size: int


@dataclass(frozen=True)
class Chart:
    package: str
    subdir: str
    first: Release
    last: Release
    #: The size at the top edge. The bottom is zero.
    top: int
    lines: list[Line]
    width: int = WIDTH
    height: int = HEIGHT


def size_charts(contents: Contents) -> list[Chart]:
    """Chart the packages that are in two releases or more. Maintenance releases would make a zigzag."""
    releases = [each for each in live(contents.releases) if not each.line][-RELEASES_SHOWN:]
    variants = sorted({job.variant for each in releases for job in each.jobs}, key=natural_order)
    charts = []
    for package, by_subdir in sorted(_sizes(releases, contents.yanks).items()):
        subdir = min(by_subdir, key=lambda name: (name != "linux-64", name))
        if any(len(sizes) > 1 for sizes in by_subdir[subdir].values()):
            charts.append(_chart(package, subdir, by_subdir[subdir], releases, variants))
    return sorted(charts, key=lambda chart: -chart.top)[:CHARTS_SHOWN]


def _sizes(releases: Sequence[Release], yanks: Yanks) -> dict[str, dict[str, dict[str, _Sizes]]]:
    """Return the sizes by package, subdir and variant. Of several Pythons' files, the largest counts."""
    found: dict[str, dict[str, dict[str, _Sizes]]] = defaultdict(lambda: defaultdict(dict))
    for position, release in enumerate(releases):
        packages = {file.key: file for file in release.files if file.kind == "conda"}
        for job in release.jobs:
            for file in (packages[key] for key in job.files if key in packages and key not in yanks):
                sizes = found[file.name][subdir_of(file.key)].setdefault(job.variant, {})
                sizes[position] = max(file.size, sizes.get(position, 0))
    return found


def _chart(
    package: str,
    subdir: str,
    by_variant: Mapping[str, _Sizes],
    releases: Sequence[Release],
    variants: list[str],
) -> Chart:
    positions = sorted({position for sizes in by_variant.values() for position in sizes})
    x_of = {position: WIDTH * n // (len(positions) - 1) for n, position in enumerate(positions)}
    top = _round_up(max(size for sizes in by_variant.values() for size in sizes.values()))
    sharing = defaultdict(list)
    for variant in (each for each in variants if each in by_variant):
        sharing[tuple(by_variant[variant].items())].append(variant)
    lines = [
        Line(
            variants=names,
            style=variants.index(names[0]),
            points=[(x_of[position], HEIGHT - HEIGHT * size // top) for position, size in sizes],
            first_size=sizes[0][1],
            last_size=sizes[-1][1],
        )
        for sizes, names in sharing.items()
    ]
    return Chart(package, subdir, releases[positions[0]], releases[positions[-1]], top, lines)


def _round_up(size: int) -> int:
    """Return a round number above `size`, whose half is round too."""
    unit: int = 10 ** math.floor(math.log10(max(size, 1)))
    return next(step * unit for step in (2, 3, 4, 6, 8, 10, 20) if step * unit > size)
