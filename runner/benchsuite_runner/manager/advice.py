"""Says which device each framework uses, why a GPU is unused, and the command that fixes that."""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from benchsuite_runner.containers.flavours import flavour_for
from benchsuite_runner.fingerprint.cards import listed_cards
from benchsuite_runner.hardware.cards import Card
from benchsuite_runner.hardware.cuda import OLDEST_DRIVER, has_kernels, leading_number
from benchsuite_runner.install import builds
from benchsuite_runner.install.host import Host
from benchsuite_runner.manager.discovery import TITLES, Frameworks, Installed
from benchsuite_runner.manager.interpreters import (
    interpreter,
    interpreter_variable,
    separate_interpreter,
)
from benchsuite_runner.protocol import Framework
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.fingerprint import Fingerprint

_PACKAGES = Path(__file__).resolve().parents[2]
_NOTEBOOK_VARIABLES = ("KAGGLE_KERNEL_RUN_TYPE", "COLAB_RELEASE_TAG")
_DOCKER_RUN = 'docker run --rm --gpus all -v "${PWD}:/results"'


def devices_in_use(bundle: Bundle, frameworks: Frameworks) -> list[str]:
    """One sentence for each framework that has cases in the run."""
    cases = bundle.plan.cases if bundle.plan else []
    lines = []
    for name, found in frameworks.installed.items():
        own = [case for case in cases if case.framework == name]
        if devices := dict.fromkeys(_device_name(case, found) for case in own):
            lines.append(f"{TITLES[name]} will use {' and '.join(devices)}.")
    return lines


def _device_name(case: CaseKey, found: Installed) -> str:
    if case.device == "cpu":
        return "the CPU"
    place = (case.device, case.device_index)
    model = next((a.name for a in found.accelerators if (a.kind, a.index) == place), None)
    if case.device_count > 1:
        return f"{case.device_count} GPUs together"
    return f"{case.device}:{case.device_index}" + (f" ({model})" if model else "")


def gpu_notices(fingerprint: Fingerprint, frameworks: Frameworks) -> list[str]:
    """The problems of the frameworks that have a GPU, and the advice for the others."""
    problems = [
        f"{TITLES[name]} on {problem.rstrip('.')}."
        for name, found in frameworks.installed.items()
        if found.accelerators
        for problem in found.problems
    ]
    return problems + gpu_advice(fingerprint, frameworks)


def gpu_advice(fingerprint: Fingerprint, frameworks: Frameworks) -> list[str]:
    """One sentence for each framework that should have had a GPU and has none."""
    return list(dict.fromkeys(advice_by_framework(fingerprint, frameworks).values()))


def advice_by_framework(fingerprint: Fingerprint, frameworks: Frameworks) -> dict[str, str]:
    """For the local machine only: it looks at the cards and at how benchsuite is installed."""
    idle = {name: found for name, found in frameworks.installed.items() if not found.accelerators}
    if not idle:
        return {}
    host = _host(fingerprint)
    if len(idle) == len(frameworks.installed) and (cause := _shared_cause(fingerprint, host)):
        return dict.fromkeys(idle, f"Only the CPU is measured: {cause}.")
    return {
        name: f"{TITLES[name]} cannot use the GPU, so it measures the CPU only: {cause}."
        for name, found in idle.items()
        if (cause := _cause(name, found, fingerprint, host))
    }


def _host(fingerprint: Fingerprint) -> Host:
    if driver := leading_number(fingerprint.driver_version):
        cards = [
            Card("nvidia", gpu.model or "GPU", driver, float(gpu.compute_capability or 0) or None)
            for gpu in fingerprint.gpus
        ]
    else:
        cards = listed_cards(fingerprint.platform.os)
    system, architecture = fingerprint.platform.os, fingerprint.cpu.architecture
    return Host(system or "linux", architecture or "x86_64", sys.version_info[:2], cards)


def _shared_cause(fingerprint: Fingerprint, host: Host) -> str | None:
    """A cause that prevents every framework from using the GPU."""
    image = fingerprint.software.image or ""
    if fingerprint.gpu_problem:
        return fingerprint.gpu_problem
    if host.system == "macos" and fingerprint.platform.emulated:
        return f"this Python runs under Rosetta; {_recreate('python3')} with an arm64 Python"
    if fingerprint.gpus:
        return None
    lacks_driver = any(card.vendor == "nvidia" for card in host.cards)
    if ":cuda" in image or (lacks_driver and fingerprint.platform.container):
        how = _use_image("cuda") if image else "start it with `--gpus all`"
        if ":cuda" in image:
            how = f"start it with `{_DOCKER_RUN} {image.partition('-')[0]}`"
        return (
            f"no GPU is visible in this container, so every result says cpu; {how}. The host "
            "needs an NVIDIA driver and the NVIDIA Container Toolkit"
        )
    if lacks_driver:
        return (
            "there is an NVIDIA card, but its driver does not answer; install the driver "
            f"({_driver_source(host)}), restart, and run {_install_command('torch', host)}"
        )
    if not host.cards and _in_notebook():
        return "this notebook has no GPU; choose one in its settings"
    return None


def _cause(name: Framework, found: Installed, fingerprint: Fingerprint, host: Host) -> str | None:
    if fingerprint.gpu_problem:
        return fingerprint.gpu_problem
    if host.system == "macos":
        return _apple_cause(name, found, host)
    if any(card.driver for card in host.cards):
        return _nvidia_cause(name, found, fingerprint, host)
    others = [card for card in host.cards if card.vendor != "nvidia"]
    if name == "torch" and others:
        card = min(others, key=lambda card: card.vendor)
        return _amd_or_intel_cause(card, found, fingerprint, host)
    return _first_problem(found)


def _apple_cause(name: Framework, found: Installed, host: Host) -> str | None:
    if name == "torch" or found.problems or host.architecture != "aarch64":
        return _first_problem(found)
    if builds.tensorflow_separate(host):
        return f"it needs tensorflow-metal; run {_install_command(name, host)}"
    return f"tensorflow-metal needs Python 3.12 or older; {_recreate('python3.12')}"


def _amd_or_intel_cause(card: Card, found: Installed, fingerprint: Fingerprint, host: Host) -> str:
    library = "ROCm" if card.vendor == "amd" else "XPU"
    if fingerprint.software.image:
        return f"no image has {library} for the {card.name}; in a clone on the host, run `make run`"
    if card.vendor == "amd" and "rocm" in found.software.libraries:
        return _first_problem(found) or (
            "ROCm cannot open /dev/kfd; run `sudo usermod -aG render,video $USER` and log in again"
        )
    if card.vendor == "intel" and (found.software.version or "").endswith("+xpu"):
        return _first_problem(found) or (
            f"it finds no driver for the {card.name}; install Intel's GPU driver"
            + ("" if host.system == "windows" else " and run `sudo usermod -aG render $USER`")
        )
    build = builds.torch_for_gpu(host)
    if build and build.name == library:
        return f"the {card.name} needs its {library} build; run {_install_command('torch', host)}"
    return (
        f"PyTorch publishes no {library} build for this system; install the one from the maker "
        f"of the {card.name} in another environment, and name its Python in "
        + interpreter_variable("torch")
    )


def _nvidia_cause(name: Framework, found: Installed, fingerprint: Fingerprint, host: Host) -> str:
    if name == "tensorflow" and host.system == "windows":
        return "it has no GPU support on Windows itself; run `wsl --install`, and `make run` there"
    if mismatch := _build_mismatch(found, fingerprint):
        return f"{mismatch}; {_other_build(name, fingerprint, host)}"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it; unset that variable"
    if problem := _first_problem(found):
        return problem
    from_installer = interpreter(name) == str(separate_interpreter(name))
    if name == "tensorflow" and not (from_installer or fingerprint.software.image):
        return f"it finds no CUDA libraries; {_other_build(name, fingerprint, host)}"
    return "its build fits the card, but CUDA lists no device; check CUDA_VISIBLE_DEVICES"


def _build_mismatch(found: Installed, fingerprint: Fingerprint) -> str | None:
    libraries = found.software.libraries
    cuda = leading_number(libraries.get("cuda"))
    if cuda is None:
        return "this build has no CUDA"
    needed, driver = OLDEST_DRIVER.get(cuda, 0), fingerprint.driver_version
    if (leading_number(driver) or needed) < needed:
        return f"its CUDA {cuda} needs driver {needed} and this one is {driver}"
    architectures = libraries.get("cuda_architectures")
    for gpu in fingerprint.gpus:
        capability = gpu.compute_capability
        if architectures and capability and not has_kernels(architectures, capability):
            return f"it has no kernels for the {gpu.model} (compute capability {capability})"
    return None


def _other_build(name: Framework, fingerprint: Fingerprint, host: Host) -> str:
    choose = builds.torch_for_gpu if name == "torch" else builds.tensorflow_separate
    updated = replace(host, cards=[replace(card, driver=OLDEST_DRIVER[13]) for card in host.cards])
    update = f"update the driver ({_driver_source(host)})"
    if image := fingerprint.software.image:
        flavour = flavour_for(fingerprint)
        needed = OLDEST_DRIVER[13 if flavour == "cuda13" else 12]
        if (host.cards[0].driver or 0) < needed:
            return update
        if f":{flavour}-" not in image:
            return _use_image(flavour)
        return "no image has a build for this card; in a clone on the host, run `make run`"
    if choose(host):
        return f"run {_install_command(name, host)}"
    if choose(updated):
        return f"{update}, and run {_install_command(name, host)}"
    if choose(replace(updated, python=(3, 12))):
        return f"the last build for this card needs Python 3.12 or older; {_recreate('python3.12')}"
    return "no supported version runs on this card here"


def _install_command(name: Framework, host: Host) -> str:
    """In a clone's .venv, the installer. Elsewhere, one that leaves the user's packages alone."""
    installer = _PACKAGES.parent / "tools/install.py"
    in_clone = installer.exists() and Path(sys.prefix).resolve() == _PACKAGES.parent / ".venv"
    arguments = [str(installer)] if in_clone else ["-m", "benchsuite_runner.install", name]
    words = [sys.executable, *arguments]
    if host.system == "windows":
        command = " ".join(f'"{word}"' if " " in word else word for word in words)
        # PowerShell needs `&` before a quoted program.
        command = f"& {command}" if command.startswith('"') else command
    elif _in_notebook():
        command = f"!PYTHONPATH={shlex.quote(str(_PACKAGES))} {shlex.join(words)}"
    else:
        command = shlex.join(words)
    variable = interpreter_variable(name)
    return f"`{command}`" + (f" and unset {variable}" if os.environ.get(variable) else "")


def _recreate(python: str) -> str:
    return f"in a clone, run `{python} tools/install.py --recreate`"


def _use_image(flavour: str) -> str:
    build = f"docker build -f images/Dockerfile --build-arg FLAVOUR={flavour}"
    tag = f"benchsuite:{flavour}"
    return f"run `{build} -t {tag} .` in a clone, then `{_DOCKER_RUN} {tag}`"


def _driver_source(host: Host) -> str:
    if host.system in ("windows", "wsl"):
        return "the Windows one, from nvidia.com/drivers"
    return "on Ubuntu, `sudo ubuntu-drivers install`"


def _first_problem(found: Installed) -> str | None:
    return found.problems[0].rstrip(".") if found.problems else None


def _in_notebook() -> bool:
    return any(name in os.environ for name in _NOTEBOOK_VARIABLES)
