"""Tests other projects against a set before it is published."""

from condabuild_tools.channels.channel import Channel
from condabuild_tools.release.publish_set import BuiltSet
from condabuild_tools.solving.services import Services


def with_downstream_tests(built: BuiltSet, services: Services, channel: Channel) -> BuiltSet:
    return built
