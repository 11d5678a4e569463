"""A lock in S3, made of conditional writes. It compares no clocks: a holder is alive while its object changes."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread
from typing import Any, Self

from botocore.exceptions import BotoCoreError, ClientError

from rlstyle.errors import UserError
from rlstyle.progress import say

RENEWAL_SECONDS = 3.0
EXPIRY_SECONDS = 30.0
LOST_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class Lease:
    def __init__(self, s3: Any, bucket: str, key: str) -> None:
        self.s3, self.address = s3, {"Bucket": bucket, "Key": key}
        self.etag: str | None = None
        self.writing, self.released = Lock(), Event()

    @contextmanager
    def held(self, refusal: str | None) -> Iterator[Self]:
        self._acquire(refusal)
        renewing = Thread(target=self._keep, daemon=True)
        renewing.start()
        try:
            yield self
        finally:
            self.released.set()
            renewing.join()
            if self._replace(self.etag):
                self.s3.delete_object(**self.address)

    def renew(self) -> None:
        with self.writing:
            if not self._replace(self.etag):
                raise UserError(f"another command has taken over s3://{'/'.join(self.address.values())}")

    def _acquire(self, refusal: str | None) -> None:
        seen, since = None, time.monotonic()
        while not self._replace(seen if time.monotonic() - since > EXPIRY_SECONDS else None):
            etag = self._present_etag()
            if etag != seen:
                if seen and etag and refusal:
                    raise UserError(refusal)
                if etag and refusal:
                    say(f"the folder is locked; waiting up to {EXPIRY_SECONDS:.0f} s to see if its command has ended")
                seen, since = etag, time.monotonic()
            time.sleep(RENEWAL_SECONDS / 3)

    def _keep(self) -> None:
        while not self.released.wait(RENEWAL_SECONDS):
            with suppress(UserError, BotoCoreError, ClientError):  # The holder's next write reports a lasting fault.
                self.renew()

    def _present_etag(self) -> str | None:
        try:
            return self.s3.get_object(**self.address)["ETag"]
        except self.s3.exceptions.NoSuchKey:
            return None

    def _replace(self, etag: str | None) -> bool:
        """Write the object anew if it still has this ETag or, for None, if it is absent."""
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        try:
            self.etag = self.s3.put_object(**self.address, Body=secrets.token_hex(), **condition)["ETag"]
        except ClientError as error:
            if error.response["Error"]["Code"] in LOST_RACE:
                return False
            raise
        return True
