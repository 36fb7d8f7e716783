"""A real kube-apiserver on loopback, with no nodes and no controllers.

Nothing here sees the caller's environment, so no other cluster's settings can reach kubectl.
"""

import contextlib
import json
import secrets
import subprocess

from support.farm import free_port
from support.program import PATIENCE_SECONDS, TOOLS, wait_for

PROGRAMS = TOOLS / "kubernetes" / "bin"


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.token = secrets.token_hex(16)
        self.servers = []
        server = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": str(folder / "certs" / "apiserver.crt"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))

    def launch(self, name, *args):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [PROGRAMS / name, *args]
            self.servers.append(subprocess.Popen(command, cwd=self.folder, env={}, stderr=log))

    def start(self):
        key = self.folder / "accounts.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.launch(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self.launch(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        wait_for(self.is_ready, "kube-apiserver")

    def is_ready(self):
        assert all(server.poll() is None for server in self.servers), f"see {self.folder}"
        has_certificate = (self.folder / "certs" / "apiserver.crt").exists()
        return has_certificate and self.attempt("get", "--raw=/readyz").returncode == 0

    def attempt(self, *args, stdin=None):
        return subprocess.run(
            [PROGRAMS / "kubectl", f"--kubeconfig={self.folder / 'kubeconfig'}", *args],
            env={"HOME": str(self.folder)},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def kubectl(self, *args, stdin=None):
        """A warning fails too."""
        done = self.attempt(*args, stdin=stdin)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    def json(self, *args, stdin=None):
        return json.loads(self.kubectl(*args, "--output=json", stdin=stdin))


@contextlib.contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        for server in reversed(cluster.servers):
            server.kill()
            server.wait()
