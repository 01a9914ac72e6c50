"""Gives a framework an environment of its own, with the build for this machine's GPU.

Runs use that environment by default. The packages of the present one stay as they are.
"""

import argparse
import sys

from benchsuite_runner.install import builds
from benchsuite_runner.install.environment import Environment, InstallError, summary
from benchsuite_runner.install.host import this_host
from benchsuite_runner.manager.interpreters import separate_environment


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchsuite_runner.install", description=__doc__)
    parser.add_argument("framework", choices=["torch", "tensorflow"])
    parser.add_argument("--dry-run", action="store_true", help="only print the plan")
    options = parser.parse_args()
    host, folder = this_host(), separate_environment(options.framework)
    choose = builds.torch_for_gpu if options.framework == "torch" else builds.tensorflow_separate
    build = choose(host)
    if build is None:
        sys.exit(f"{options.framework} has no separate GPU build for this machine ({host}).")
    print(f"{options.framework} for {build.name}, in {folder}: {summary(build.choices[0])}")
    try:
        if not options.dry_run and not Environment(folder).create_with(build):
            raise InstallError(f"pip could not install {options.framework}; see its error above.")
    except InstallError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
