"""A store in an S3 bucket, or on any server with S3's conditional writes."""

import mimetypes
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Self, TypedDict

from condabuild_tools.channels.stores.s3_lease import Lease, is_lost_race, is_missing, server_time
from condabuild_tools.channels.stores.store import CHUNK_BYTES, LOCK_KEY, Entry, TargetStore
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Progress, Report, silent
from condabuild_tools.core.stalls import stall_seconds
from condabuild_tools.workspace.channels_file import S3Target

ATTEMPTS = 5
PART_BYTES = 16 << 20
PARALLEL_PARTS = 4
PARALLEL_LISTINGS = 8


class _ListedObject(TypedDict):
    Key: str
    Size: int
    LastModified: datetime


class _ListingPage(TypedDict, total=False):
    Contents: list[_ListedObject]
    CommonPrefixes: list[dict[str, str]]


class S3Store(TargetStore[S3Target]):
    settings = S3Target
    # AWS answers 403 for a missing key to whoever may not list the bucket, and conda and pixi then give up.
    needs_every_index = True

    def __init__(self, url: str, endpoint_url: str | None = None, region: str | None = None) -> None:
        import boto3
        from boto3.s3.transfer import TransferConfig
        from botocore.config import Config

        self.location = url
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        config = Config(
            retries={"total_max_attempts": ATTEMPTS, "mode": "standard"},
            connect_timeout=stall_seconds(15),
            read_timeout=stall_seconds(120),
            s3={"addressing_style": "path" if endpoint_url else "auto"},
            # Many other servers refuse AWS's newer checksums, and every upload is read back anyway.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with self._explaining():
            self._client = boto3.session.Session().client(
                "s3", endpoint_url=endpoint_url, region_name=region, config=config
            )
        self._client.meta.events.register("before-parameter-build.s3.UploadPartCopy", _drop_copy_condition)
        self._transfers = TransferConfig(multipart_chunksize=PART_BYTES, max_concurrency=PARALLEL_PARTS)
        self._lease: Lease | None = None
        self._enforces_conditions = False
        #: The ETag of each file read under the lock (None: absent), which a write to it must still find.
        self._seen: dict[str, str | None] = {}

    @classmethod
    def of_target(cls, target: S3Target, root: Path, folder: str) -> Self:
        return cls(f"{target.url}/{folder}".rstrip("/"), target.endpoint_url, target.region)

    def chunks(self, key: str) -> Generator[bytes, None, None]:
        from botocore.exceptions import ClientError

        with self._explaining():
            try:
                answer = self._client.get_object(**self._at(key))
            except ClientError as error:
                if not is_missing(error):
                    raise
                self._remember(key, None)
                raise FileNotFoundError(f"{self.location}/{key}") from None
            self._remember(key, answer["ETag"])
            with answer["Body"]:
                yield from answer["Body"].iter_chunks(CHUNK_BYTES)

    def write(self, files: Mapping[str, bytes]) -> None:
        from botocore.exceptions import ClientError

        for key, content in files.items():
            self._require_lease()
            condition = {}
            if key in self._seen:
                condition = {"IfMatch": etag} if (etag := self._seen[key]) else {"IfNoneMatch": "*"}
            with self._explaining():
                try:
                    answer = self._client.put_object(
                        **self._at(key), Body=content, **_serving_headers(key), **condition
                    )
                    self._remember(key, answer["ETag"])
                except ClientError as error:
                    if not is_lost_race(error):
                        raise
                    # Our own write, sent again after its answer was lost, also fails the condition.
                    if self.read(key) != content:
                        raise RecipesError(
                            f"another writer changed {self.location}/{key} while we held the lock",
                            hint="Nothing is lost. Run the same command again.",
                        ) from error

    def upload(self, key: str, path: Path, report: Report = silent) -> None:
        size, sent, counting = path.stat().st_size, 0, threading.Lock()

        def count(amount: int) -> None:
            nonlocal sent
            with counting:
                sent += amount
                report(Progress(f"uploading {path.name}", sent, size))

        with self._explaining():
            self._client.upload_file(str(path), **self._at(key), Callback=count, Config=self._transfers)

    def move(self, old_key: str, new_key: str) -> None:
        self._require_lease()
        # Under the lock, an unfinished upload of this key is the copy of a writer that died.
        self._abort_multipart(self._prefix + new_key, lambda key, age: key == self._prefix + new_key)
        with self._explaining():
            self._client.copy(self._at(old_key), **self._at(new_key), Config=self._transfers)
        self._seen.pop(new_key, None)
        self.delete(old_key)

    def delete(self, key: str) -> None:
        self._require_lease()
        with self._explaining():
            self._client.delete_object(**self._at(key))
        self._seen.pop(key, None)

    def exists(self, key: str) -> bool:
        with self._explaining():
            page = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + key, MaxKeys=1)
        return any(item["Key"] == self._prefix + key for item in page.get("Contents", []))

    def files(self, folder: str) -> dict[str, Entry]:
        return _entries(self._list(folder))

    def files_of_each(self, folders: Sequence[str]) -> dict[str, dict[str, Entry]]:
        with ThreadPoolExecutor(PARALLEL_LISTINGS) as pool:
            return dict(zip(folders, map(_entries, pool.map(self._list, folders)), strict=True))

    def folders(self, folder: str) -> list[str]:
        prefixes = [item["Prefix"] for page in self._list(folder) for item in page.get("CommonPrefixes", [])]
        return sorted(prefix.split("/")[-2] for prefix in prefixes)

    @contextmanager
    def locked(self, report: Report = silent) -> Iterator[None]:
        lease = Lease(self._client, self._at(LOCK_KEY))
        with self._explaining():
            lease.acquire(report)
        self._lease = lease
        try:
            if not self._enforces_conditions:
                self._check_conditions(lease)
            yield
        finally:
            self._lease = None
            self._seen.clear()
            lease.release()

    def abort_uploads(self, folder: str, is_abandoned: Callable[[str, float], bool]) -> None:
        inside = f"{self._prefix}{folder}/"
        # MinIO lists the uploads of one key or of the whole bucket, but not those under a prefix.
        self._abort_multipart(
            "", lambda key, age: key.startswith(inside) and is_abandoned(key.removeprefix(inside), age)
        )

    def _folder_page_keys(self, folder: str) -> list[str]:
        # A bucket's own URL serves no index.html, but it does serve a key that ends in a slash.
        return [*super()._folder_page_keys(folder), f"{folder}/"]

    def _check_conditions(self, lease: Lease) -> None:
        with self._explaining():
            ignored = lease.ignored_condition()
        if ignored:
            raise RecipesError(
                f"the server of {self.location} ignores `{ignored}` on writes, "
                "so two publishers could lose each other's packages",
                hint="Use a server with conditional writes, or publish to a `directory` and copy that.",
            )
        self._enforces_conditions = True

    def _abort_multipart(self, prefix: str, is_abandoned: Callable[[str, float], bool]) -> None:
        """Abort multipart uploads, chosen by key and age. Their parts take up space, unseen in listings."""
        from botocore.exceptions import ClientError

        abandoned = []
        # An account that may not do this can still publish, and another writer may abort one first.
        with self._explaining(), suppress(ClientError):
            listing = self._client.get_paginator("list_multipart_uploads")
            for page in listing.paginate(Bucket=self._bucket, Prefix=prefix):
                for upload in page.get("Uploads", []):
                    if is_abandoned(upload["Key"], (server_time(page) - upload["Initiated"]).total_seconds()):
                        abandoned.append({"Key": upload["Key"], "UploadId": upload["UploadId"]})
        for upload in abandoned:
            with self._explaining(), suppress(ClientError):
                self._client.abort_multipart_upload(Bucket=self._bucket, **upload)

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _list(self, folder: str) -> list[_ListingPage]:
        prefix = self._prefix + (f"{folder}/" if folder else "")
        with self._explaining():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix, Delimiter="/"
            )
            return list(pages)

    def _remember(self, key: str, etag: str | None) -> None:
        if self._lease:
            self._seen[key] = etag

    def _require_lease(self) -> None:
        if self._lease and not self._lease.is_held():
            raise RecipesError(
                f"lost the lock on {self.location}", hint="Nothing is lost. Run the same command again."
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise RecipesError(
                f"{self.location}: {error}",
                hint="Check the bucket, the endpoint and the AWS credentials, then run the command again.",
            ) from error


def _entries(pages: list[_ListingPage]) -> dict[str, Entry]:
    return {
        name: Entry(item["Size"], item["LastModified"].timestamp())
        for page in pages
        for item in page.get("Contents", [])
        if (name := item["Key"].rpartition("/")[2])
    }


def _drop_copy_condition(params: dict[str, object], **_: object) -> None:
    """Send a copy without the condition that boto3 adds. R2 lacks it, and what we copy never changes."""
    params.pop("CopySourceIfMatch", None)


def _serving_headers(key: str) -> dict[str, str]:
    kind, encoding = mimetypes.guess_type(f"{key}index.html" if key.endswith("/") else key)
    kind = "application/json" if key.endswith(".sigs") else kind
    is_named_by_hash = "/shards/" in key
    return {
        "ContentType": kind if kind and not encoding else "application/octet-stream",
        "CacheControl": "public, max-age=31536000, immutable" if is_named_by_hash else "no-cache",
    }
