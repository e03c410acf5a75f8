"""What tests need in order to stand where a channel's users do: their channels and their machine."""

from condabuild_tools.channels.channel import Channel
from condabuild_tools.channels.release_record import Install
from condabuild_tools.core import platforms
from condabuild_tools.core.job import Job
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.workspace import CHANNELS_FILE


def with_target(services: Services, channel: Channel, *, sandboxed: bool) -> Services:
    """Return new services that have the target before the sources of `services`."""
    # A server need not have an index before its first package.
    target = [channel.name] if channel.inventory() else []
    channels = [*target, *services.channels]
    return Services(services.workspace, services.report, channels=channels, sandboxed=sandboxed)


def job_for(name: str, install: Install, services: Services) -> Job:
    """Return a job on the machine of an install. Like its users, it has none of a variant's constraints."""
    return Job(
        f"{name}/{install.label}" if install.variant else f"{name}/{install.platform}",
        name,
        services.workspace.root / CHANNELS_FILE,
        install.variant,
        install.platform,
        platforms.native(),
        virtual_packages=install.virtual_packages,
    )
