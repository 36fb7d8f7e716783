"""Plays the kubelet: runs build/reelfarm as a Deployment's pod, from what the API server holds.

There is no container. A volume is a folder, the pod's address is on loopback, and the software
driver stands in for the GPU's.
"""

import base64
import re

from loopback import get, own_address
from support.farm import Service
from support.program import Program, wait_for


class Pod:
    def __init__(self, cluster, deployment, farm):
        self.cluster = cluster
        self.template = deployment["spec"]["template"]
        (self.container,) = self.template["spec"]["containers"]
        self.address = own_address()
        self.root = farm.folder / f"{deployment['metadata']['name']}-{self.address}"
        self.env = {name: self.in_volume(value) for name, value in self.environment().items()}
        self.mount_volumes()

        program = Program(farm.program.path.parent)
        program.env = self.env | {
            name: program.env[name]
            for name in ("VK_DRIVER_FILES", "REELFARM_TOOLS", "LP_NUM_THREADS")
            if name in program.env
        }
        args = [arg.replace("0.0.0.0", self.address) for arg in self.container["args"]]
        self.service = Service(program, self.root / "log", args)
        farm.services.append(self.service)

    def data(self, kind, name):
        data = self.cluster.json("get", "--namespace=reelfarm", kind, name).get("data", {})
        if kind == "secret":
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        return data

    def value_from(self, source):
        if secret := source.get("secretKeyRef"):
            return self.data("secret", secret["name"])[secret["key"]]
        label = re.fullmatch(r"metadata\.labels\['(.+)'\]", source["fieldRef"]["fieldPath"])[1]
        return self.template["metadata"]["labels"][label]

    def environment(self):
        env = {}
        for source in self.container["envFrom"]:
            ((key, reference),) = source.items()
            env |= self.data(key.removesuffix("Ref").lower(), reference["name"])
        for entry in self.container["env"]:
            env[entry["name"]] = entry.get("value") or self.value_from(entry["valueFrom"])
        return env

    def in_volume(self, value):
        mounts = [mount["mountPath"] + "/" for mount in self.container["volumeMounts"]]
        return f"{self.root}{value}" if (value + "/").startswith(tuple(mounts)) else value

    def mount_volumes(self):
        volumes = {volume["name"]: volume for volume in self.template["spec"]["volumes"]}
        for mount in self.container["volumeMounts"]:
            folder = self.root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            if source := volumes[mount["name"]].get("configMap"):
                for name, text in self.data("configmap", source["name"]).items():
                    (folder / name).write_text(text)

    def get(self, port_name, path, **headers):
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        assert self.service.process.poll() is None, self.service.log_path.read_text()
        return get(self.address, ports[port_name], path, **headers)

    def passes(self, probe):
        request = self.container[f"{probe}Probe"]["httpGet"]
        return self.get(request["port"], request["path"])[0] == 200

    def wait_until_ready(self):
        for probe in ("startup", "readiness", "liveness"):
            wait_for(lambda probe=probe: self.passes(probe), f"the {probe} probe")
        return self
