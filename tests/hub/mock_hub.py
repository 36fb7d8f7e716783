"""A Hugging Face Hub and its file server on loopback, over TLS, that misbehave when told to."""

import hashlib
import json
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

LARGE_FILE_BYTES = 1000


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def make_certificate(folder):
    """Returns a file with a key and its self-signed certificate."""
    path = folder / "loopback.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=loopback"
    places = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", folder / "crt"]
    subprocess.run([*command.split(), *places], check=True, capture_output=True)
    path.write_text(path.read_text() + (folder / "crt").read_text())
    return path


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # clients hang up on purpose
            super().handle()

    def do_GET(self):
        self.server.seen.append(self.headers)
        answer = self.server.next_answers.pop(0) if self.server.next_answers else self.server.answer
        answer(self)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), cut_at=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut_at])
        self.close_connection = cut_at is not None

    def send_file(self, data, cut_at=None, honours=("Range", "If-Range"), tagged=True):
        tag = f'"{sha256(data)[:16]}"'
        headers = {"ETag": tag} if tagged else {}
        wanted = self.headers["Range"] if "Range" in honours else None
        if "If-Range" in honours and self.headers.get("If-Range", tag) != tag:
            wanted = None
        if self.headers["If-None-Match"] == tag:
            return self.reply(304)
        if not wanted:
            return self.reply(200, data, headers, cut_at)
        start = int(wanted.removeprefix("bytes=").removesuffix("-"))
        if start >= len(data):
            return self.reply(416)
        headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        return self.reply(206, data[start:], headers, cut_at)


class Server(ThreadingHTTPServer):
    """Serves `files` by path, once `next_answers`, each a function of an Exchange, are used up."""

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), Exchange)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.files, self.next_answers, self.seen = {}, [], []
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def answer(self, exchange):
        data = self.files.get(unquote(urlsplit(exchange.path).path)[1:])
        return exchange.reply(404) if data is None else exchange.send_file(data)

    def ranges(self):
        return [headers["Range"] for headers in self.seen]


class Hub(Server):
    """`repositories` maps names to files. Large files come from `storage`, another origin."""

    def __init__(self, certificate, storage):
        super().__init__(certificate)
        self.storage, self.repositories = storage, {}
        self.lists_measures = True

    def answer(self, exchange):
        path = unquote(urlsplit(exchange.path).path)
        owner, name, _, revision, *rest = path.removeprefix("/api/models").split("/")[1:]
        files = self.repositories.get(f"{owner}/{name}")
        if files is None:
            return exchange.reply(401, headers={"X-Error-Message": "Invalid username or password."})
        commit = sha256(repr({name: sha256(data) for name, data in files.items()}).encode())[:40]
        if revision not in ("main", commit):
            return exchange.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if rest:
            return self.resolve(exchange, commit, "/".join(rest), files["/".join(rest)])
        siblings = [self.describe(name, data) for name, data in files.items()]
        return exchange.reply(200, json.dumps({"sha": commit, "siblings": siblings}).encode())

    def describe(self, name, data):
        large = {"lfs": {"sha256": sha256(data)}} if len(data) >= LARGE_FILE_BYTES else {}
        return {"rfilename": name} | ({"size": len(data)} | large if self.lists_measures else {})

    def resolve(self, exchange, commit, name, data):
        if len(data) < LARGE_FILE_BYTES:
            return exchange.send_file(data)
        self.storage.files[name] = data
        headers = {
            "Location": f"{self.storage.url}/{quote(name)}?signature=secret",
            "X-Repo-Commit": commit,
            "X-Linked-ETag": f'"{sha256(data)}"',
            "X-Linked-Size": len(data),
        }
        return exchange.reply(302, b"Found.", headers | {"Content-Type": "text/html"})
