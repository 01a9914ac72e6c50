"""Carries the hooks into Python children, and checks any other program before it starts."""

import functools
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping
from typing import Any

from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.protection.layer import WriteLayer
from benchsuite_runner.worker.protection.refusal import refuse

_PYTHON = re.compile(r"python[\d.w]*|torchrun|accelerate")
_WITHOUT_HOOKS = re.compile(r"-[a-zA-Z]*[IES][a-zA-Z]*")
# They only read. A compiler writes where its caller says, which is the temporary folder.
_HARMLESS = re.compile(
    r"(nvidia-smi|rocm-smi|rocminfo|lscpu|uname|sysctl|sw_vers|ver|wmic|hostname|which|where|nproc"
    r"|ls|cat|grep|head|tail|wc|df|du|free|ps|echo|sleep|true|false|file|ldd|ldconfig -p|cls|clear"
    r"|git (rev-parse|describe|log|show|version)|cc|gcc|[cg]\+\+|clang(\+\+)?|cl|ptxas)( .*)?"
    r"|\S+ (--version|-V)"
)
_STARTERS = ("execv", "execve", "posix_spawn", "posix_spawnp", "spawnv", "spawnve", "startfile")


class ProgramHooks:
    """`is_guarded` says that the kernel blocks other programs' writes, so that any may run."""

    def __init__(
        self,
        layer: WriteLayer,
        with_hooks: Callable[[Mapping[str, str]], dict[str, str]],
        is_guarded: bool,
    ) -> None:
        self._layer, self._with_hooks, self._is_guarded = layer, with_hooks, is_guarded

    def attach(self) -> None:
        wrap = Patches().wrap
        wrap(subprocess.Popen, "__init__", self._popen)
        wrap(os, "system", self._system)
        for name in filter(functools.partial(hasattr, os), _STARTERS):
            wrap(os, name, self._started)

    def _popen(self, real: Any, process: Any, /, args: Any, *more: Any, **options: Any) -> None:
        self._check(args, options.get("shell", False))
        options["env"] = self._with_hooks(
            os.environ if options.get("env") is None else options["env"]
        )
        if options.get("cwd"):
            options["cwd"] = self._layer.to_read(self._layer.resolve(os.fsdecode(options["cwd"])))
        real(process, args, *more, **options)

    def _system(self, real: Any, command: Any) -> Any:
        self._check(command, shell=True)
        return real(command)

    def _started(self, real: Any, *arguments: Any, **options: Any) -> Any:
        self._check(next((a for a in arguments if isinstance(a, (list, tuple))), arguments[:1]))
        return real(*arguments, **options)

    def _check(self, command: Any, shell: bool = False) -> None:
        if self._is_guarded:
            return
        given = command if isinstance(command, (list, tuple)) else [command]
        words = list(map(os.fsdecode, given))
        if shell or (len(words) == 1 and not os.path.exists(words[0])):
            line = re.sub(r"\d?> ?(/dev/null|NUL|&\d)", "", " ".join(words))
            parts = [shlex.split(part, posix=os.name != "nt") for part in re.split("[|;&\n]", line)]
            is_safe = not re.search(r"[>`]|\$\(", line) and all(map(_is_safe, filter(None, parts)))
        else:
            is_safe = _is_safe(words)
        if not is_safe:
            refuse(f"it ran `{' '.join(words)[:200]}`, whose writes cannot be redirected here")


def _is_safe(words: list[str]) -> bool:
    program = os.path.basename(words[0].strip('"')).lower().removesuffix(".exe")
    if _PYTHON.fullmatch(program):
        return not any(map(_WITHOUT_HOOKS.fullmatch, words[1:3]))
    return bool(_HARMLESS.fullmatch(" ".join([program, *words[1:]])))
