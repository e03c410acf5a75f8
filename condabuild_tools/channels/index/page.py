"""The channel's index.html, which is the project's download page."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from condabuild_tools.channels.channel import PublishedFile
from condabuild_tools.channels.index.own_pages import may_replace, signed
from condabuild_tools.channels.index.page_parts.contents import URL_PLACEHOLDER, Contents, read_contents
from condabuild_tools.channels.index.page_parts.downloads import evidence_beside, link_to
from condabuild_tools.channels.index.page_parts.history import history
from condabuild_tools.channels.index.page_parts.offers import offers
from condabuild_tools.channels.index.page_parts.packages import package_rows, yank_rows
from condabuild_tools.channels.index.page_parts.picker import picker
from condabuild_tools.channels.index.page_parts.sizes import size_charts
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.events import Report

if TYPE_CHECKING:
    from jinja2 import Template

PAGE_KEY = "index.html"
_GENERATOR = b'<meta name="generator" content="recipes">'


def update_page(
    store: Store, name: str, channel_url: str, inventory: Mapping[str, PublishedFile], report: Report
) -> None:
    """Write the channel's index.html, unless the one that is there is someone's own work."""
    old = store.read(PAGE_KEY)
    if not may_replace(old, if_unsigned=_GENERATOR in (old or b"")):
        return
    contents = read_contents(store, channel_url, inventory, report)
    if (new := signed(_render(store, name, contents))) != old:
        store.write({PAGE_KEY: new})


def _render(store: Store, name: str, contents: Contents) -> str:
    packages, releases = package_rows(contents), history(contents)
    linked = [file for row in packages for file in row.files]
    linked += [file for row in releases for variant in row.variants for file in variant.files]
    return _template().render(
        name=name,
        contents=contents,
        placeholder=URL_PLACEHOLDER,
        picker=picker(offers(contents)),
        releases=releases,
        yanks=yank_rows(contents),
        charts=size_charts(contents),
        packages=packages,
        evidence=evidence_beside(store, linked),
    )


@functools.cache
def _template() -> "Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page_parts"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["link"] = link_to
    return environment.get_template("page.html")
