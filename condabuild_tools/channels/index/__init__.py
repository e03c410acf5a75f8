"""The channels that we index ourselves. docs/channels.md explains the order of the writes."""
