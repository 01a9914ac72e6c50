"""A conservative estimate of peak FLOP/s, from cores, clock and instruction set."""

from benchsuite_runner.schema.fingerprint import Fingerprint, Gpu

# FLOP a cycle in fp32, of the weakest cores that have each extension.
_PER_CYCLE = (("avx512f", 32), ("avx2", 16), ("asimd", 8), ("avx", 8), ("sse4_2", 4), ("vsx", 8))
# Virtual machines hide the clock, and a boost clock is not held on all cores.
_ASSUMED_HZ, _MAX_ASSUMED_HZ, _GPU_HZ = 2e9, 3e9, 1e9


def cpu_flops(fingerprint: Fingerprint, threads: int) -> float | None:
    cpu = fingerprint.cpu
    per_cycle = next((flop for name, flop in _PER_CYCLE if name in cpu.instruction_sets), None)
    if per_cycle is None:
        return None
    hertz = min(cpu.max_mhz * 1e6, _MAX_ASSUMED_HZ) if cpu.max_mhz else _ASSUMED_HZ
    cores = min(threads, fingerprint.default_threads, fingerprint.limits.cpu_quota or threads)
    return cores * hertz * per_cycle


def gpu_flops(gpu: Gpu) -> float | None:
    """NVML counts CUDA cores. Apple counts groups of 128."""
    if not gpu.cores or gpu.mig:
        return None
    return 2 * _GPU_HZ * gpu.cores * (1 if gpu.compute_capability else 128)
