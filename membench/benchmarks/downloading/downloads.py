"""Resumable, hash-checked downloads into the home folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

from membench.benchmarks.protocol import Download
from membench.benchmarks.reading.files import sha256_of
from membench.errors import InputError
from membench.records import Progress, ignore_progress

_CONNECT_TIMEOUT_S = 5.0
_READ_TIMEOUT_S = 30.0
_MAX_ATTEMPTS = 20


def download_path(download: Download, home: Path) -> Path:
    return home / "downloads" / download.path


def is_downloaded(downloads: Sequence[Download], home: Path) -> bool:
    """Whether every file is in place. Cheap enough for a page: hashes are checked on use."""
    return all(download_path(download, home).is_file() for download in downloads)


def fetch(download: Download, home: Path, progress: Progress = ignore_progress) -> Path:
    """Return the path of the file after checking its hash, and download it first if it is not there."""
    target = download_path(download, home)
    if not target.is_file():
        _download_once(download, target, progress)
    if download.sha256 and (found := sha256_of(target)) != download.sha256:
        raise InputError(
            f"{target} is not the pinned file: its SHA-256 is {found}, not {download.sha256}. "
            "Delete it to download it again."
        )
    return target


def _download_once(download: Download, target: Path, progress: Progress) -> None:
    from filelock import FileLock, Timeout

    partial = target.with_name(f"{target.name}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{target}.lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.5)
            except Timeout:
                progress(f"Waiting for another download of {target.name}", 0, None)
        try:
            if not target.is_file():
                _transfer(download, partial, target, progress)
                partial.replace(target)
                _tag_file(partial).unlink(missing_ok=True)
        finally:
            lock.release()
    except OSError as error:
        raise InputError(f"Cannot save {target}: {error.strerror or error}.") from None


def _transfer(download: Download, partial: Path, target: Path, progress: Progress) -> None:
    """Download into `partial`, and try again for as long as each attempt gets further than the last."""
    import httpx

    task = f"Downloading {target.name}"
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        had = _size(partial)
        try:
            _request(download, partial, lambda done, total: progress(task, done, total))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if _size(partial) > had and attempt < _MAX_ATTEMPTS:
                continue
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
            cause = f"HTTP {status}" if status else str(error) or type(error).__name__
            raise _failure(download, target, cause) from None
        if download.sha256 in {None, sha256_of(partial)}:
            return
        partial.unlink()
        if not had:  # Otherwise the part that was kept may have been the fault.
            break
    raise _failure(download, target, f"what arrived does not have the pinned SHA-256, {download.sha256}")


def _request(download: Download, partial: Path, report: Callable[[int, int | None], None]) -> None:
    import httpx

    # Two halves belong to one file if the hash says so or, without a hash, the server's tag is unchanged.
    tag = (
        _tag_file(partial).read_text("latin-1") if not download.sha256 and _tag_file(partial).exists() else ""
    )
    done = _size(partial) if download.sha256 or tag else 0
    headers = {"Accept-Encoding": "identity"}
    if done:
        headers |= {"Range": f"bytes={done}-"} | ({"If-Range": tag} if tag else {})
    timeout = httpx.Timeout(_READ_TIMEOUT_S, connect=_CONNECT_TIMEOUT_S)
    with httpx.stream("GET", download.url, headers=headers, timeout=timeout, follow_redirects=True) as reply:
        if done and reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        reply.raise_for_status()
        sent_tag = reply.headers.get("ETag", "")
        if reply.status_code != httpx.codes.PARTIAL_CONTENT:
            done = 0
            partial.write_bytes(b"")
            strong = sent_tag.isascii() and not sent_tag.startswith("W/")
            _tag_file(partial).write_text(sent_tag if strong else "", "latin-1")
        elif done and tag and sent_tag != tag:  # The server ignored If-Range.
            partial.unlink()
            _request(download, partial, report)
            return
        length = reply.headers.get("Content-Length", "")
        total = download.size or (done + int(length) if length.isdigit() else None)
        with partial.open("ab") as file:
            for chunk in reply.iter_bytes():
                done += file.write(chunk)
                report(done, total)
                if download.size and done > download.size:
                    return


def _tag_file(partial: Path) -> Path:
    return partial.with_suffix(".etag")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _failure(download: Download, target: Path, cause: str) -> InputError:
    return InputError(
        f"Cannot download {target.name} ({cause}). Get it from {download.url} and save it as {target} "
        "or pass its path with --data."
    )
