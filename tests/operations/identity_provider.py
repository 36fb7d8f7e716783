"""An OpenID provider on loopback that MinIO trusts, and a relay in front of MinIO's STS."""

import base64
import hashlib
import http.client
import json
import re
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

CLIENT = "reelfarm"


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def openssl(*args, stdin=None):
    return subprocess.run(["openssl", *args], input=stdin, check=True, capture_output=True).stdout


class Exchange(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text = self.server.answer(self.path, body)
        self.send_response(status)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = serve

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)


class IdentityProvider(Server):
    role = f"arn:minio:iam:::role/{encode(hashlib.sha1(CLIENT.encode()).digest())}"

    def __init__(self, folder):
        self.key, self.tokens = folder / "provider.key", []
        openssl("genrsa", "-out", self.key, "2048")
        super().__init__()
        self.minio_env = {
            "MINIO_IDENTITY_OPENID_CONFIG_URL": f"{self.url}/.well-known/openid-configuration",
            "MINIO_IDENTITY_OPENID_CLIENT_ID": CLIENT,
            "MINIO_IDENTITY_OPENID_ROLE_POLICY": "readwrite",
        }

    def answer(self, path, _):
        if path != "/keys":
            return 200, json.dumps({"issuer": self.url, "jwks_uri": f"{self.url}/keys"})
        modulus = openssl("rsa", "-in", self.key, "-noout", "-modulus").decode().split("=")[1]
        key = {"kty": "RSA", "alg": "RS256", "kid": "1", "e": "AQAB"}
        return 200, json.dumps({"keys": [key | {"n": encode(bytes.fromhex(modulus))}]})

    def issue(self, path, seconds=3600, audience=CLIENT):
        """Replaces the file at once, as a kubelet does. MinIO's keys end when the token does."""
        claims = {
            "iss": self.url,
            "sub": "farm",
            "aud": audience,
            "exp": int(time.time() + seconds),
        }
        parts = [{"alg": "RS256", "typ": "JWT", "kid": "1"}, claims]
        text = ".".join(encode(json.dumps(part).encode()) for part in parts)
        signature = openssl("dgst", "-sha256", "-sign", self.key, stdin=text.encode())
        self.tokens.append(f"{text}.{encode(signature)}")
        path.with_suffix(".new").write_text(self.tokens[-1] + "\n")
        path.with_suffix(".new").replace(path)

    @contextmanager
    def rotating(self, path, seconds):
        def rotate():
            while not done.wait(0.5):
                self.issue(path, seconds)

        self.issue(path, seconds)
        done, thread = threading.Event(), threading.Thread(target=rotate)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


class StsRelay(Server):
    """Notes the keys that pass. `canned` answers come first, and none passes while it is `down`."""

    def __init__(self, stack):
        self.upstream = urlsplit(stack["AWS_ENDPOINT_URL"]).netloc
        self.trust = ssl.create_default_context(cafile=stack["AWS_CA_BUNDLE"])
        self.issued, self.canned, self.down = [], [], False
        super().__init__()

    def answer(self, path, body):
        if self.canned:
            return self.canned.pop(0)
        if self.down:
            return 503, ""
        connection = http.client.HTTPSConnection(self.upstream, context=self.trust)
        connection.request(
            "POST", path, body, {"Content-Type": "application/x-www-form-urlencoded"}
        )
        answer = connection.getresponse()
        text = answer.read().decode()
        connection.close()
        if answer.status == 200:
            self.issued.append(dict(re.findall(r"<(\w+)>([^<]+)<", text)))
        return answer.status, text
