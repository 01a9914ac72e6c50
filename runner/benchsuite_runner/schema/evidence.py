"""What `doctor` records. The probes write it, and the rules only read it."""

from dataclasses import dataclass, field

from benchsuite_runner.schema.bundle import Bundle


@dataclass
class ProbeResults:
    """`clean` is the same probes without the user's `settings`, and with the right threads."""

    bundle: Bundle
    clean: Bundle | None = None
    settings: dict[str, str] = field(default_factory=dict)
    folder_filesystem: str | None = None
    every_device: bool = False
    # For each framework that leaves a GPU unused, why, and the command for this machine.
    gpu_advice: dict[str, str] = field(default_factory=dict)
