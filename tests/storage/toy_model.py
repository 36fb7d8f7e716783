"""The model that storage_driver pushes."""

import hashlib
from pathlib import Path

from stores import MIB, noise

INDEX, DIT, VAE = "index.json", "dit/weights/part 1.bin", "vae/weights.bin"
FILES = {INDEX: b"{}", DIT: noise(2 * MIB), VAE: noise(1000, seed=1)}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def only(*paths):
    return {path: FILES[path] for path in paths}


def push(store, model, name="toy"):
    manifest, uploaded = store.run("push", name, model).split()
    return manifest, int(uploaded)


def write_model(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder
