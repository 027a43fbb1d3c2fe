import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from pnw_hpc.data.catalogue import OfficialFile
from pnw_hpc.data.download import RETRIES, fetch
from pnw_hpc.errors import InputError

CONTENT = bytes(range(256)) * 40
# The status, the body, and the length that the header promises.
ANSWERS = {
    "good": (200, CONTENT, len(CONTENT)),
    "503": (503, b"busy", 4),
    "error page": (200, b"<html>Sorry</html>", 18),
    "cut": (200, CONTENT[:999], len(CONTENT)),
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A local server that gives site.answers in turn, and empty data folders."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = ANSWERS[answers.pop(0)]
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PNW_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        file = OfficialFile("x.npz", f"http://127.0.0.1:{server.server_port}/x", hashlib.md5(CONTENT).hexdigest())
        yield SimpleNamespace(answers=answers, file=file, data=tmp_path / "data", home=tmp_path / ".medmnist")
        server.shutdown()


def test_download_outlasts_faults_and_happens_once(site, capfd):
    site.answers += ["503", "error page", "cut", "good"]
    assert fetch(site.file) == fetch(site.file) == site.data / "x.npz"
    assert [path.read_bytes() for path in site.data.iterdir()] == [CONTENT]
    assert (site.data / "x.npz").stat().st_mode & 0o044 == 0o044
    out, err = capfd.readouterr()
    assert out == ""
    assert "100%" in err


@pytest.mark.parametrize("fault", ["503", "error page", "cut"])
def test_failure_keeps_nothing_and_says_how_to_copy_the_file_in(site, fault):
    site.answers += [fault] * (1 + RETRIES)
    with pytest.raises(InputError) as caught:
        fetch(site.file)
    assert f"Fetch {site.file.url}" in str(caught.value)
    assert f"copy it to {site.data / 'x.npz'}" in str(caught.value)
    assert site.answers == list(site.data.iterdir()) == []


def test_home_folder_is_searched_too(site):
    site.home.mkdir()
    (site.home / "x.npz").write_bytes(CONTENT)
    assert fetch(site.file) == site.home / "x.npz"
    assert not site.data.exists()


def test_download_goes_home_without_a_data_folder(site, monkeypatch):
    monkeypatch.delenv("PNW_DATA_DIR")
    site.answers.append("good")
    assert fetch(site.file) == site.home / "x.npz"


def test_download_goes_home_when_the_data_folder_is_read_only(site, monkeypatch):
    site.data.mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != site.data)  # chmod does not bind root
    site.answers.append("good")
    assert fetch(site.file) == site.home / "x.npz"


def test_a_file_that_fails_its_md5_is_refused_and_left_alone(site):
    site.data.mkdir()
    path = site.data / "x.npz"
    path.write_bytes(CONTENT)
    fetch(site.file)
    path.write_bytes(b"an old release")
    with pytest.raises(InputError, match=r"MD5.*Move it away"):
        fetch(site.file)
    assert path.read_bytes() == b"an old release"
