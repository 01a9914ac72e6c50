"""The rules. Each is a pure function of the evidence, and their order has no effect."""

from collections.abc import Callable, Iterator

from benchsuite_registry.analysis.diagnosis.candidate import Candidate
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.diagnosis.rules import (
    arithmetic,
    gpu_idle,
    gpu_kernels,
    growth,
    inference,
    loop,
    ranks,
    settings,
)
from benchsuite_registry.analysis.diagnosis.rules.slow_code import slow_code

RULES: tuple[Callable[[StepEvidence], Candidate | None], ...] = (
    *(arithmetic.padding, arithmetic.float_upload, arithmetic.tiny_operations),
    *(arithmetic.memory_bandwidth_limit, arithmetic.unexplained_slowness),
    *(settings.eager_execution, settings.debug_switch, settings.deterministic_algorithms),
    *(settings.emulated_half_precision, settings.double_precision, settings.thread_count),
    *(settings.denormal_weights, settings.denormal_optimizer_state, settings.recurrent_dropout),
    *(loop.restarted_workers, loop.predict_per_sample, loop.retracing, loop.new_shapes),
    *(loop.background_thread, loop.cold_call, loop.long_epochs, loop.untimed_tracker),
    *(loop.unsynchronised_timing, loop.unvectorized_operators, loop.data_parallel_copies),
    *(gpu_idle.launch_bound, gpu_idle.slow_optimizer, gpu_idle.device_synchronization),
    *(gpu_idle.exposed_communication, gpu_idle.slow_upload, gpu_idle.allocation_in_every_step),
    *(gpu_kernels.full_precision, gpu_kernels.layout_conversions, gpu_kernels.unfused_attention),
    *(gpu_kernels.unfused_optimizer, gpu_kernels.unfused_operations),
    *(ranks.straggler, ranks.needless_gradient_sync, growth.growing_step, growth.growing_memory),
    *(inference.missing_key_value_cache, inference.inference_with_gradients),
)


def candidates_of(evidence: StepEvidence) -> Iterator[Candidate]:
    yield from filter(None, (rule(evidence) for rule in RULES))
    # A trace has no samples of the host's code, so its slow code is read from its parts.
    is_trace = evidence.gpu and not evidence.is_sampled
    found = gpu_idle.host_work(evidence) if is_trace else slow_code(evidence)
    yield from (gpu_idle.with_loader_saving(evidence, candidate) for candidate in found)
