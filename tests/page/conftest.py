from tests.channels.sites import make_site, minio_endpoint, site  # noqa: F401
from tests.release.family import family  # noqa: F401
