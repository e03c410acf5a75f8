"""Build, test and publish conda recipes across named variants.

The supported interface is the `recipes` command, its JSON and its files. Of this package only `__version__`
is public: every module may change in any release.
"""

__version__ = "0.2.0"
__all__ = ["__version__"]
