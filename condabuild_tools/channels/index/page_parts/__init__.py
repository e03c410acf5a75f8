"""The parts of a channel's download page, and its templates."""
