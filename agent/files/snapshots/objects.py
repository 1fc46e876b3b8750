"""Reads and writes git's loose objects without git, so a step starts no process and a crash leaves no lock behind."""

import hashlib
import os
import secrets
import shutil
import zlib
from collections.abc import Collection, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ....store.errors import UserError

CHUNK = 1 << 20
_PACKED_CHUNK = 1 << 16  # a larger buffer would be mapped and unmapped for each small object
_SYNCS_AT_ONCE = 16  # the file system then commits them together


class Objects:
    """A folder of objects, which many processes may write at once.

    An object is a draft until it is whole on the disk, since it may be the only copy of a person's file.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._drafts: set[str] | None = None  # those of the open batch
        self._writer = secrets.token_hex(4)  # keeps its drafts apart from those of other processes

    def create(self) -> None:
        os.makedirs(f"{self._folder}/drafts", exist_ok=True)

    def holds(self, sha: str) -> bool:
        return sha in (self._drafts or ()) or os.access(self._path(sha), os.F_OK)

    def put(self, data: bytes, kind: str = "blob") -> str:
        whole = b"%s %d\0%s" % (kind.encode(), len(data), data)
        sha = hashlib.sha1(whole).hexdigest()
        return sha if self.holds(sha) else self._write([whole])

    def put_file(self, path: str) -> str:
        with _opened(path) as file:
            if os.fstat(file.fileno()).st_size <= CHUNK:
                return self.put(file.read())
            sha = _digest(_as_blob(file))  # a fraction of the time that compressing takes
            return sha if self.holds(sha) else self._write(_as_blob(file))

    def read(self, sha: str) -> Iterator[bytes]:
        """An object's content, a chunk at a time."""
        inflater = zlib.decompressobj()
        in_header = True
        descriptor = os.open(self._path(sha), os.O_RDONLY)  # a file object costs more than reading a small one
        try:
            while not inflater.eof:
                packed = inflater.unconsumed_tail or os.read(descriptor, _PACKED_CHUNK)
                data = inflater.decompress(packed, CHUNK)
                if not packed and not data:
                    raise zlib.error("it is cut short")
                yield data.partition(b"\0")[2] if in_header else data
                in_header = False
        except zlib.error as error:
            raise UserError(f"The snapshot object {self._path(sha)} is damaged: {error}.") from error
        finally:
            os.close(descriptor)

    def read_whole(self, sha: str) -> bytes:
        return b"".join(self.read(sha))

    @contextmanager
    def batch(self) -> Generator[None]:
        """Saves all that is put inside together. It can be read, and survives a power cut, once the batch ends."""
        if self._drafts is not None:
            yield
            return
        drafts = self._drafts = set[str]()
        try:
            yield
            self._publish(drafts)
        except BaseException:
            for name in (*drafts, "next"):  # on a full disk, this gives the room back
                with suppress(OSError):
                    os.unlink(self._draft(name))
            raise
        finally:
            self._drafts = None

    def keep_only(self, wanted: Collection[str]) -> None:
        """Deletes every other object, and the drafts that crashes left. No other process may be using the folder."""
        shutil.rmtree(f"{self._folder}/drafts", ignore_errors=True)
        self.create()
        for prefix in (name for name in os.listdir(self._folder) if len(name) == 2):
            for rest in os.listdir(f"{self._folder}/{prefix}"):
                if prefix + rest not in wanted:
                    os.unlink(self._path(prefix + rest))

    def sha256_id(self, sha: str) -> str:
        """The id that an object would have in a repository that uses SHA-256."""
        digest = hashlib.sha256(b"blob %d\0" % sum(map(len, self.read(sha))))
        for chunk in self.read(sha):
            digest.update(chunk)
        return digest.hexdigest()

    def _write(self, chunks: Iterable[bytes]) -> str:
        digest = hashlib.sha1()
        deflater = zlib.compressobj(1)
        with self.batch():
            with open(self._draft("next"), "wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(deflater.compress(chunk))
                file.write(deflater.flush())
            sha = digest.hexdigest()
            os.replace(self._draft("next"), self._draft(sha))
            assert self._drafts is not None
            self._drafts.add(sha)
        return sha

    def _publish(self, drafts: set[str]) -> None:
        if not drafts:
            return
        folders = {f"{self._folder}/{sha[:2]}" for sha in drafts}
        for folder in folders:
            os.makedirs(folder, exist_ok=True)
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            _sync_all(pool, [self._draft(sha) for sha in drafts])
            for sha in drafts:
                os.replace(self._draft(sha), self._path(sha))
            _sync_all(pool, [*folders, self._folder])

    def _path(self, sha: str) -> str:
        return f"{self._folder}/{sha[:2]}/{sha[2:]}"

    def _draft(self, name: str) -> str:
        return f"{self._folder}/drafts/{self._writer}-{name}"


def blob_id(data: bytes) -> str:
    return _digest([b"blob %d\0" % len(data), data])


def file_id(path: str) -> str:
    with _opened(path) as file:
        return _digest(_as_blob(file))


def _opened(path: str) -> BinaryIO:
    # The path may have become a symlink or a pipe since it was looked at.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK))


def _as_blob(file: BinaryIO) -> Iterator[bytes]:
    size = os.fstat(file.fileno()).st_size
    file.seek(0)
    yield b"blob %d\0" % size
    for offset in range(0, size, CHUNK):
        wanted = min(CHUNK, size - offset)
        yield file.read(wanted).ljust(wanted, b"\0")  # if it shrank meanwhile, the next scan reads it again


def _digest(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha1()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _sync_all(pool: ThreadPoolExecutor, paths: list[str]) -> None:
    def sync_share(first: int) -> None:
        for path in paths[first::_SYNCS_AT_ONCE]:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    list(pool.map(sync_share, range(min(len(paths), _SYNCS_AT_ONCE))))
