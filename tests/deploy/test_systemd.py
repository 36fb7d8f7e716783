"""deploy/systemd. systemd checks the installed units, and the test runs their commands.

No systemd runs them here, so their sandbox is judged but not tried.
"""

import re
import shlex
import shutil
import subprocess

import pytest
from loopback import get, own_address
from support.farm import Service
from support.program import ROOT, Program

UNITS = ROOT / "deploy" / "systemd"
SCHEDULER, WORKER = "reelfarm-scheduler.service", "reelfarm-worker@0.service"


@pytest.fixture(scope="module")
def root(build, tmp_path_factory):
    """A system that has systemd's own units, and reelfarm installed."""
    root = tmp_path_factory.mktemp("root")
    shutil.copytree("/lib/systemd/system", root / "usr/lib/systemd/system", symlinks=True)
    install = ["cmake", "--install", build, "--prefix", root / "usr/local"]
    subprocess.run(install, check=True, capture_output=True)
    return root


def analyze(root, *args):
    command = ["systemd-analyze", f"--root={root}", *args]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def values(unit, key):
    text = (UNITS / unit.replace("@0", "@")).read_text()
    return re.findall(rf"^{key}=(.*)$", text, re.MULTILINE)


@pytest.mark.parametrize("unit", [SCHEDULER, WORKER])
def test_systemd_has_nothing_to_say(root, unit):
    done = analyze(root, "verify", "--recursive-errors=no", unit)
    assert (done.returncode, done.stdout) == (0, "")
    assert values(unit, "Type") == ["notify"]
    assert values(unit, "WatchdogSec")


def test_systemd_would_notice_a_mistake(root):
    wrong = (
        (UNITS / SCHEDULER).read_text().replace("Watchdog", "Dog").replace("=reelfarm ", "=farm ")
    )
    (root / "usr/local/lib/systemd/system/wrong.service").write_text(wrong)
    done = analyze(root, "verify", "--recursive-errors=no", "wrong.service")
    assert "DogSec" in done.stdout
    assert "farm is not executable" in done.stdout


@pytest.mark.parametrize("unit", [SCHEDULER, WORKER])
def test_exposure_is_under_2_of_10(root, unit):
    done = analyze(root, "security", "--offline=yes", "--threshold=20", unit)
    assert done.returncode == 0, done.stdout


def start(farm, root, unit, address):
    """As systemd would, with the stack's settings in the environment file."""

    def words(key):
        line = " ".join(values(unit, key))
        return shlex.split(line.replace("%i", "0").replace("%C", str(farm.folder)))

    example = re.findall(r"^(\w+)=", (UNITS / "reelfarm.env").read_text(), re.MULTILINE)
    edited = {name: farm.program.env[name] for name in example}
    edited |= {name: value for name, value in farm.program.env.items() if name.startswith("AWS_")}
    env = dict(word.split("=", 1) for word in words("Environment")) | edited
    env |= {"REELFARM_FARM": farm.name, "LISTEN_HOST": address}
    args = [
        re.sub(r"\$\{(\w+)\}", lambda match: env[match[1]], word) for word in words("ExecStart")
    ]
    program = Program(farm.program.path.parent, env)
    program.path = root / "usr/local/bin" / args[0]
    farm.services.append(Service(program, farm.folder / f"{unit}.log", args[1:]))
    farm.services[-1].wait_for_log("is ready")


def test_the_units_commands_make_a_farm(farm, root):
    address = own_address()
    start(farm, root, SCHEDULER, address)
    start(farm, root, WORKER, address)
    farm.request("job")
    farm.outcome("job")
    assert [get(address, port, "/healthz")[0] for port in (8080, 6100)] == [200, 200]
    assert any((farm.folder / "reelfarm" / "models").iterdir())
