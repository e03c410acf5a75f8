from tests.channels.sites import make_site, minio_endpoint, quetz_server, site  # noqa: F401
from tests.release.family import family  # noqa: F401
