"""From match specs to an installed environment: indexes, libmamba, locks and linking."""
