"""Get an official MedMNIST file onto this machine, and make sure that it is the official one."""

import hashlib
import os
from functools import cache
from pathlib import Path

from pnw_hpc.data.catalogue import OfficialFile
from pnw_hpc.data.stored import reading
from pnw_hpc.errors import InputError

RETRIES = 4  # pooch waits 1, 2, 3 and 4 seconds before them


def fetch(file: OfficialFile) -> Path:
    """The path of a checked copy of the file, downloaded if no data folder has one."""
    folders = data_folders()
    for folder in folders:
        path = folder / file.name
        if path.is_file():
            _check(path, file)
            return path
    return _download(file, next(filter(_can_write, folders), folders[-1]))


def data_folders() -> list[Path]:
    folders = [os.environ.get("PNW_DATA_DIR"), "~/.medmnist"]
    return [Path(folder).expanduser().absolute() for folder in folders if folder]


def _can_write(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _check(path: Path, file: OfficialFile) -> None:
    with reading(path):
        status = path.stat()
        md5 = _md5(path, status.st_size, status.st_ctime_ns)
    if md5 != file.md5:
        raise InputError(
            f"{path} has MD5 {md5}, not the official {file.md5}: it is damaged, or from an old release. "
            f"Move it away and run again, or replace it with {file.url}. To use it as it is, give its path as the data."
        )


@cache
def _md5(path: Path, size: int, changed: int) -> str:
    """Cached, as a command asks several times and files reach 13 GB. Size and time are only keys to the cache."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _download(file: OfficialFile, folder: Path) -> Path:
    import pooch

    store = pooch.create(
        folder,
        base_url="",
        registry={file.name: f"md5:{file.md5}"},
        urls={file.name: file.url},
        retry_if_failed=RETRIES,
        allow_updates=False,
    )
    try:
        path = Path(store.fetch(file.name, downloader=pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16)))
    except (OSError, ValueError) as error:  # those of requests are OSErrors, and a wrong MD5 is a ValueError
        raise InputError(
            f"Could not download {file.name} ({error}). Fetch {file.url} on a machine that can reach it, "
            f"and copy it to {folder / file.name}, or set PNW_DATA_DIR to the folder that holds it."
        ) from error
    path.chmod(0o644)  # pooch leaves it private, but the data is public and a data folder is often shared
    return path
