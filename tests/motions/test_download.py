"""`fetch`, through the real client, against a stand-in for the Hub on this machine."""

import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from pbfm.cli.motions import main
from pbfm.errors import UserError
from pbfm.motions import lafan
from pbfm.motions.loading import load_clips

PREFIX = "/datasets/lvhaidong/LAFAN1_Retargeting_Dataset/resolve/main/g1/"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path.removeprefix(PREFIX))
        self.send_response(404 if content is None else 200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(content or b"").hexdigest())
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server, pytest.MonkeyPatch.context() as patch:
        address = f"http://127.0.0.1:{server.server_port}"
        patch.setenv("HF_ENDPOINT", address)
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("no_proxy", "127.0.0.1")
        for wait in ("ETAG", "DOWNLOAD"):  # the caller's own, meant for another server, may be more than a socket takes
            patch.setenv(f"HF_HUB_{wait}_TIMEOUT", "10")
        for switch in ("TELEMETRY", "IMPLICIT_TOKEN", "XET", "UPDATE_CHECK"):
            patch.setenv(f"HF_HUB_DISABLE_{switch}", "1")
        constants = pytest.importorskip("huggingface_hub.constants")
        assert address == constants.ENDPOINT, "the client was imported too early, and would reach the real Hub"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(server, walk, monkeypatch):
    """The stand-in's files: two small clips that pass for the whole set."""
    server.files, digests = {}, {}
    for name, qpos in (("first", walk[:50]), ("second", walk[50:])):
        rows, text = qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]].round(6), io.BytesIO()
        np.savetxt(text, rows, "%.6f", ",")
        server.files[f"{name}.csv"], digests[name] = text.getvalue(), lafan.digest(rows[:, :3], rows[:, 7:])
    monkeypatch.setattr(lafan, "DIGESTS", digests)
    return server.files


def fetch(folder):
    main(["fetch", "lafan", "--out", str(folder)])


def test_fetches_shows_the_licence_and_does_not_fetch_twice(hub, tmp_path, capsys):
    fetch(tmp_path)
    assert "CC BY-NC-ND 4.0" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first.csv", "motions.toml", "second.csv"]
    assert [clip.fps for clip in load_clips([tmp_path])] == [30, 30]
    del hub["first.csv"]
    (tmp_path / "second.csv").write_text("damaged")
    fetch(tmp_path)
    assert (tmp_path / "second.csv").read_bytes() == hub["second.csv"]


def test_a_wrong_file_is_not_kept(hub, tmp_path):
    hub["first.csv"] = hub["second.csv"]
    with pytest.raises(UserError, match=r"first\.csv did not match"):
        fetch(tmp_path)
    assert [path.name for path in tmp_path.glob("*.csv")] == ["second.csv"]


def test_a_missing_file_is_named(hub, tmp_path):
    del hub["second.csv"]
    with pytest.raises(UserError, match=r"could not download second\.csv"):
        fetch(tmp_path)


def test_the_real_clips_pass_the_check(server, shared, tmp_path):
    server.files = {path.name: path.read_bytes() for path in (shared / "motions/lafan_g1").glob("*.csv")}
    fetch(tmp_path)
    assert len(list(tmp_path.glob("*.csv"))) == 40
