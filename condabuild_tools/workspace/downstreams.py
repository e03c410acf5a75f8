"""The `downstreams` of channels.yaml: other projects that are tested against a set before it is published."""

from condabuild_tools.workspace.yaml_file import Strict


class Downstream(Strict):
    pass
