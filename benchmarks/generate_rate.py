"""`--task generate`'s tokens a second against two bare loops, in turns. Target: within 5%.

usage: python -m benchmarks.generate_rate

One bare loop calls transformers' `generate`. The other calls the model itself for each token.
"""

import random
import tempfile
import time

import torch
import transformers

from benchmarks.predict_memory import case_of
from benchsuite_runner.stats.estimate import estimate
from benchsuite_runner.worker.backends.pytorch.devices import TorchDevices
from benchsuite_runner.worker.backends.pytorch.profiled_model import ProfiledTorchModel

TOKENS, NEW_TOKENS, TURNS = 64, 32, 16


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    config = {"model_type": "gpt2", "n_layer": 6}
    with tempfile.TemporaryDirectory() as folder:
        case = case_of(config, 1, "fp32", {"task": "generate", "tokens": TOKENS}, folder)
        ours = ProfiledTorchModel(case, TorchDevices(device, [0])).trial({}).step
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).to(device).eval()
    prompt = torch.randint(1000, (1, TOKENS), device=device)

    def with_generate() -> torch.Tensor:
        return model.generate(
            prompt, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, pad_token_id=0
        )

    @torch.no_grad()
    def token_by_token() -> torch.Tensor:
        tokens, cache = prompt, None
        for _ in range(NEW_TOKENS):
            output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
            tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
        return tokens

    loops, rng = (
        {"benchsuite": ours, "generate": with_generate, "token by token": token_by_token},
        random.Random(0),
    )
    seconds: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(TURNS + 1):
        for name in rng.sample(list(loops), len(loops)):
            began = time.perf_counter()
            loops[name]().cpu()
            seconds[name].append(time.perf_counter() - began)
    for name in list(loops)[1:]:
        ratio = estimate(
            [
                bare / own
                for bare, own in zip(seconds[name][1:], seconds["benchsuite"][1:], strict=True)
            ]
        )
        low, high = ratio.interval
        print(f"On {device}, ours ÷ {name}: {ratio.value:.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
