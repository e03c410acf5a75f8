"""What is taken out of the URLs in a package's metadata, and what is left alone."""

import json

import pytest

from condabuild_tools.core.secrets import for_the_public, secret_pins


@pytest.mark.parametrize("name", ["key", "access_key", "api-key", "auth", "private_token", "X-Amz-Signature"])
def test_a_token_in_a_query_goes_whole(name):
    url = f"https://example.org/a.tar.gz?ref=main&{name}="
    assert for_the_public(f"{url}123:s3cr3t-v4lue&x=1") == f"{url}&x=1"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps("https://docs.example.org\nteam@lists.example.org"),
        "<https://docs.example.org>,<team@example.org>",
        "https://example.org/?monkey=1&author=me",
        "https://example.org/a?token={{ TOKEN }}",
    ],
)
def test_ordinary_text_stays(text):
    assert for_the_public(text) == text


def test_a_version_range_is_no_secret():
    assert list(secret_pins({"token_bucket": [">=0.3.0,<0.4"], "my_token": ["s3cr3t-v4lue-1"]})) == [
        "the pin `my_token`"
    ]
