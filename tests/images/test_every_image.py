"""`make test-images`: about 30 GB of images."""

import json
from pathlib import Path

import pytest

from benchsuite_runner import __version__
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.manager.environment import worker_environment
from tests.support.commands import as_json, benchsuite, refusal

pytestmark = pytest.mark.images

MLP = ("--workload", "mlp-mnist-train", "--rounds", 1)
without_gpu = pytest.mark.skipif(bool(read_fingerprint().gpus), reason="this machine has a GPU")


@without_gpu
def test_auto_picks_the_cpu_image_without_a_gpu(image):
    image("cpu")
    done = benchsuite("run", "--image", "auto", *MLP, "--json")
    assert "Using the image benchsuite:cpu" in done.stderr
    assert [result["status"] for result in json.loads(done.stdout)["results"]] == ["ok", "ok"]


@pytest.mark.parametrize("flavour", ["cuda", "cuda13"])
def test_a_cuda_image_without_a_gpu_says_so_first_and_measures_the_cpu(image, docker_run, flavour):
    done = docker_run(image(flavour), *MLP, "--out", "-")
    assert "--gpus all" in done.stderr.splitlines()[2]
    bundle = json.loads(done.stdout)
    assert [(case["device"], case["status"]) for case in bundle["cases"]] == [("cpu", "ok")] * 2
    assert bundle["fingerprint"]["software"]["image"] == f"benchsuite:{flavour}-{__version__}"


@pytest.mark.parametrize("flavour", ["cuda", "cuda13"])
def test_tensorflow_lists_a_gpu_over_the_stub_driver(image, docker_run, faulty_release, flavour):
    check = ("--entrypoint", "python", image(flavour), "/opt/build/stub_driver.py")
    assert "TensorFlow lists the stub driver's GPU" in docker_run(*check).stdout
    older = ("-v", f"{faulty_release}/benchsuite_runner:/opt/source/benchsuite_runner:ro")
    assert "TensorFlow lists no GPU" in docker_run(*older, *check, status=1).stderr


def test_the_cuda_images_share_their_tensorflow_layer(image, docker_engine):
    def layer(flavour):
        history = docker_engine.images.get(image(flavour)).history()
        (step,) = (step for step in history if "venv /opt/tensorflow" in step["CreatedBy"])
        return step["Created"], step["Size"]

    assert layer("cuda") == layer("cuda13")


@without_gpu
def test_no_nvidia_runtime_gets_its_remedy(image, docker_engine):
    assert "NVIDIA Container Toolkit" in refusal("run", "--image", image("cuda"), *MLP)
    assert not docker_engine.containers.list(all=True, filters={"label": "benchsuite.run"})


def test_a_cuda_build_fails_without_kernels_for_its_cards(image, docker_run):
    cpu_only = ("--build-arg", "TORCH=torch==2.13.0+cpu")
    failed = benchsuite("image", "build", "cuda", "--network", "host", *cpu_only, status=1).stderr
    assert "no kernels for the P100" in failed and "no kernels for the T4" in failed
    verify = ("--entrypoint", "python", image("cuda13"), "/opt/build/verify.py")
    too_new = docker_run(*verify, "cuda", __version__, status=1).stderr
    assert "no kernels for the P100" in too_new and "for the T4" not in too_new


def test_the_ipex_image_gives_a_verdict_against_stock_and_tuned(image):
    workloads = ("--workload", "cnn-mnist-train,resnet18-infer,dqn-cartpole", "--batch", 8)
    run = as_json("run", "--image", image("ipex"), *workloads, "--rounds", 1)
    assert {result["status"] for result in run["results"]} == {"ok"}
    pairs = {(gain["variant"], gain["against_variant"]) for gain in run["variants"]}
    assert pairs == {("ipex", "stock"), ("ipex", "tuned"), ("tuned", "stock")}


def test_importing_ipex_starts_no_process_beside_a_cpu_worker(image, docker_run):
    script = (
        "import importlib.util, intel_extension_for_pytorch, psutil;"
        "print(bool(importlib.util.find_spec('triton')), len(psutil.Process().children()))"
    )

    def triton_and_children(device):
        settings = worker_environment(Path("/tmp"), device)
        options = [f"--env={name}={value}" for name, value in settings.items()]
        done = docker_run(
            *options, "--entrypoint=/opt/torch/bin/python", image("ipex"), "-c", script
        )
        return done.stdout.split()[-2:]

    triton, children = triton_and_children(None)
    if triton == "False":
        pytest.skip("this build of PyTorch has no Triton, and so no pool to start")
    assert (children, triton_and_children("cpu")[1]) == ("1", "0")
