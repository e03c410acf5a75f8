"""Types, errors, events, processes and files: what every other layer stands on."""
