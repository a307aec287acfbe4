import os
import subprocess
import sys
from contextlib import closing

import docker
import pytest

from tests.integration.docker_engine import BASE, private_engine
from tests.integration.support import ROOT, SELECTION, call, cases_in, harness, tool, verdicts_in

nightly = pytest.mark.nightly


@pytest.fixture(scope="module")
def env():
    if os.geteuid():
        pytest.skip("only root can start a Docker engine")
    with private_engine() as address:
        yield {"DOCKER_HOST": address, "HERMES_HARNESS_DOCKER_BASE": BASE, "DOCKER_BUILDKIT": "0"}


@pytest.fixture
def client(env):
    """Every test also shows that it leaves no container running, and no volume but the cache."""
    with closing(docker.DockerClient(env["DOCKER_HOST"])) as client:
        yield client
        assert not client.api.containers()
        assert all(volume.name.startswith("hermes-harness-cache") for volume in client.volumes.list())


@pytest.fixture
def installed(from_wheel, env, client, tmp_path):
    return lambda *words, **options: call(from_wheel / "hermes-harness", *words, env=env, cwd=tmp_path, **options)


def test_with_no_engine_the_run_cannot_judge(tmp_path):
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/absent"}
    assert "no Docker engine answers" in harness("run", "healthy-home", "--docker", env=nowhere, status=3)


@nightly
def test_the_verdicts_are_the_same_in_docker(installed, direct_verdicts, tmp_path):
    installed("run", *SELECTION, "--docker", "--out=out")
    assert verdicts_in(tmp_path / "out") == direct_verdicts


@nightly
def test_a_mutant_and_a_baseline(installed):
    failing = ["run", "large-wal-live-writer[wal=51MB,holder=idle]", "--mutant=advises-fix-blindly"]
    installed(*failing, "--write-baseline=known.yaml")
    assert "bad-advice" in installed(*failing, "--docker", status=1)
    printed = installed(*failing, "--docker", "--baseline=known.yaml")
    assert "1 known" in printed
    assert "Building" not in printed
    assert "unknown mutant" in installed("run", "healthy-home", "--docker", "--mutant=none-such", status=2)


@nightly
def test_own_files_run_as_an_ordinary_user_with_no_network(notes, env, client):
    notes.becomes('[ "$(id -u)" != 0 ] && [ "$(ls /sys/class/net)" = lo ] && [ "$1" != b.txt ] || rm "$1"')
    notes.run("--docker", "--out=out", env=env, status=1)
    assert list(verdicts_in(notes.folder / "out").values()) == ["pass", "fail", "pass"]
    assert (notes.folder / "out" / cases_in(notes.folder / "out")[1]["plan"]).exists()


@nightly
def test_real_hermes_is_installed_first(installed):
    installed("run", "healthy-home[writer=none,profile=default]", "--docker", "--target=hermes==0.19.0")


@nightly
@pytest.mark.parametrize("ending", ["the container is killed", "the command is interrupted"])
def test_a_run_that_is_cut_short_does_not_pass(notes, env, client, ending):
    notes.becomes('[ "$1" = a.txt ] || sleep 50')
    command = [sys.executable, "-m", "harness", "run", notes.scenario, "--target", notes.target, "-n1", "--docker"]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.read(1) == "."
        (container,) = client.containers.list()
        assert not container.attrs["HostConfig"]["SecurityOpt"]
        container.kill() if "killed" in ending else run.terminate()
        printed = run.stdout.read()
    assert run.returncode == (3 if "killed" in ending else 130)
    assert ("1 pass, 2 unknown" if "killed" in ending else "interrupted: 1 pass, 2 unknown") in printed


@nightly
def test_a_writer_in_another_container(installed):
    assert "1 pass" in installed("containers")
    assert "bad-advice" in installed("containers", "--mutant=advises-fix-blindly", status=1)


@nightly
def test_the_dockerfile_builds_by_hand(env, client):
    call(
        tool("docker"),
        "build",
        "-f",
        "docker/Dockerfile",
        f"--build-arg=BASE={BASE}",
        "-t=by-hand",
        ".",
        env=env,
        cwd=ROOT,
    )
    printed = call(
        tool("docker"), "run", "--rm", "--network=none", "by-hand", "run", "healthy-home", "--tier=quick", env=env
    )
    assert "2 pass" in printed
