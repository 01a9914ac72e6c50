"""Which precisions a CPU does natively. Emulated 16-bit arithmetic is far slower than fp32."""

from benchsuite_runner.schema.fingerprint import Cpu

_NEEDS = {"bf16": {"avx512_bf16", "amx_bf16", "bf16"}, "fp16": {"avx512_fp16", "amx_fp16", "fphp"}}


def cpu_precisions(cpu: Cpu) -> list[str]:
    return ["fp32", *(name for name, flags in _NEEDS.items() if flags & set(cpu.instruction_sets))]
