"""The earlier name of `etags.etag_of`."""

from condabuild_tools.solving.etags import etag_of

edition_of = etag_of
