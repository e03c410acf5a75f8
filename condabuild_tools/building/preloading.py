"""Loads what the audit and the tests need, at a moment when this process would only wait."""


def load_checks() -> None:
    """Make the slow imports, and the client that installing needs."""
    import asyncio  # noqa: F401

    import elftools.elf.elffile  # noqa: F401

    from condabuild_tools.building import verification  # noqa: F401
    from condabuild_tools.toolchain.packages import rattler_client

    rattler_client()
