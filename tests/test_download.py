import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from helpers.data import StudyError, load_study
from helpers.data.files import download

CONTENT = b"time,site,PM2.5\n" + b"2021-03-01,A,10\n" * 500


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(self.server.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(self.server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.status, http.body = 0, 200, CONTENT
        url, checksum = f"http://127.0.0.1:{http.server_port}/a.csv", hashlib.sha256(CONTENT).hexdigest()
        http.listing = pd.DataFrame({"file": ["a.csv"], "url": url, "sha256": checksum})
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


def test_a_file_is_downloaded_once_and_again_only_if_damaged(server, tmp_path):
    for _ in range(2):
        assert download(server.listing, tmp_path)[0].read() == CONTENT
    assert server.requests == 1
    (tmp_path / "a.csv").write_bytes(b"damaged")
    assert download(server.listing, tmp_path)[0].read() == CONTENT


@pytest.mark.parametrize(
    ("status", "body"),
    [(200, CONTENT[:100]), (200, CONTENT.replace(b"10", b"11")), (404, CONTENT)],
    ids=["cut", "other", "404"],
)
def test_a_bad_transfer_leaves_nothing_and_says_how_to_supply_the_data(server, tmp_path, status, body):
    server.status, server.body = status, body
    with pytest.raises(StudyError, match="a.csv.*AIRSTUDY_DATA"):
        download(server.listing, tmp_path)
    assert not list(tmp_path.iterdir())
    server.status, server.body = 200, CONTENT
    assert download(server.listing, tmp_path)[0].read() == CONTENT


def test_missing_local_copies_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRSTUDY_DATA", str(tmp_path))
    with pytest.raises(StudyError, match="neither beijing.zip"):
        load_study("beijing")
    (tmp_path / "beijing").mkdir()
    (tmp_path / "beijing" / "other.csv").write_bytes(CONTENT)
    with pytest.raises(StudyError, match="lacks 12"):
        load_study("beijing")
