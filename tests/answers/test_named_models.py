"""Models by name, their counts on the meta device, and `predict --on`. Nothing is downloaded."""

import http.server
import json
import sys
import threading

import pytest
import torch

from benchmarks.predict_memory import case_of, measured_bytes
from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.user_model import user_workload
from benchsuite_runner.options import RunOptions
from benchsuite_runner.worker.backends.pytorch.counting import OperationCounter
from benchsuite_runner.worker.backends.pytorch.meta_count import count_case, count_task
from benchsuite_runner.worker.backends.pytorch.model_call import ModelCall
from benchsuite_runner.worker.profiling.user_model import OWN_LOSS, Parts
from tests.support.commands import as_json, benchsuite, refusal
from tests.support.workers import count_here

GPT = {"model_type": "gpt2", "n_layer": 2, "n_embd": 64, "n_head": 2, "vocab_size": 2000}
BERT = {"model_type": "distilbert", "n_layers": 2, "dim": 64, "hidden_dim": 256, "n_heads": 2}
T5 = {"model_type": "t5", "num_layers": 1, "d_model": 32, "d_ff": 64, "decoder_start_token_id": 0}
EXPERTS = {"model_type": "mixtral", "num_hidden_layers": 1, "vocab_size": 500, "hidden_size": 64}
EXPERTS |= {"intermediate_size": 256, "num_attention_heads": 2, "num_key_value_heads": 2}
VIT = {"model_type": "vit", "num_hidden_layers": 2, "hidden_size": 48, "intermediate_size": 96}


@pytest.fixture
def folder(tmp_path):
    def made(config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return f"hf:{tmp_path}"

    return made


def failure(tmp_path, source, **options):
    case = case_of(source, 2, "fp32", options, tmp_path.as_posix())
    return count_task({"case": case, "devices": ["cuda"], "alternatives": []}).reason


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (BERT, {"tokens": 256}),
        (GPT, {"lora_rank": 4, "optimizer": "sgd"}),
        (GPT, {"task": "generate", "tokens": 256, "new_tokens": 4}),
        (GPT, {"gradient_checkpointing": True, "optimizer": "adamw-fused"}),
        (EXPERTS, {}),
        pytest.param(T5, {}, marks=pytest.mark.long),
        (VIT, {"task": "infer", "image_size": 128}),
    ],
)
def test_the_counted_peak_is_the_one_that_a_real_step_has(tmp_path, config, options):
    case = case_of(config, 8, "fp32", options, tmp_path.as_posix())
    predicted = count_case(case, ["cpu"]).steps["cpu"].peak_at(8)
    assert predicted == pytest.approx(measured_bytes(case, "cpu"), rel=0.15)


def test_a_decoders_arithmetic_and_cache_are_the_textbooks(tmp_path):
    config = {"model_type": "llama", "num_hidden_layers": 2}
    case = case_of(config, 1, "bf16", {"task": "generate", "tokens": 100}, tmp_path.as_posix())
    model = count_case(case, ["cuda"])
    (prompt, token), embedding = model.steps["cuda"].passes, 32000 * 4096
    assert token.matmul_flop.at(1) == pytest.approx(2 * (model.weights - embedding), rel=0.01)
    assert token.bytes_moved.at(1) == pytest.approx(2 * (model.weights - embedding), rel=0.03)
    assert prompt.matmul_flop.at(1) == pytest.approx(
        200 * (model.weights - 2 * embedding), rel=0.02
    )
    assert model.steps["cuda"].cache_bytes_per_sample == 2 * 2 * 4096 * 2 * (100 + 32)
    assert token.repeats == 31


@pytest.mark.usefixtures("built_registry")
def test_a_buyer_is_answered_in_order_with_no_earlier_run(folder, monkeypatch):
    monkeypatch.setattr("benchsuite.flows.predict.count_model", count_here)
    arguments = (
        "--model",
        folder({"model_type": "distilbert"}),
        "--samples",
        25_000,
        "--batch",
        32,
    )
    arguments += ("--on", "rtx 4060", "m3", "a100", "n100", "--price-per-hour", "a100=2")
    small, mac, large, cpu = as_json("predict", *arguments)["predictions"]
    assert [each["device"] for each in (small, mac, large, cpu)] == ["cuda", "mps", "cuda", "cpu"]
    assert large["step_seconds"] < small["step_seconds"] < mac["step_seconds"] < cpu["step_seconds"]
    assert (small["basis"], small["fits_in_memory"]) == ("specifications", True)
    assert 32 < small["largest_batch"] < large["largest_batch"]
    assert small["tokens_per_second"] == pytest.approx(32 * 128 / small["step_seconds"])
    assert large["epoch_cost"] == pytest.approx(782 * large["step_seconds"] * 2 / 3600)
    assert sum(small["memory_parts_gib"].values()) == pytest.approx(small["memory_gib"])


@pytest.mark.long
def test_a_named_model_is_measured_in_tokens_and_its_result_is_used(folder):
    model = ("--model", folder(GPT), "--task", "generate", "--tokens", 16, "--new-tokens", 8)
    (result,) = as_json("run", *model, "--device", "cpu", "--rounds", 1, "--label", "here")[
        "results"
    ]
    assert result["tokens_per_second"] == pytest.approx(8 / result["step_seconds"])
    assert result["first_token_seconds"] < result["step_seconds"]
    assert "/" not in result["workload"].partition(":")[2]
    (row,) = as_json("predict", *model, "--on", "here")["predictions"]
    assert (row["basis"], row["step_seconds"]) == (
        "measured there",
        pytest.approx(result["step_seconds"]),
    )


@pytest.mark.long
def test_a_named_model_works_in_every_command_and_a_huge_one_is_refused_first(folder):
    model = folder(BERT)
    explained = as_json("explain", "--model", model, "--no-remedies", "--tokens", 32)
    # At least the forward pass of one sample, through the two layers' matrices.
    assert explained["devices"][0]["flop"] > 2 * 32 * 2 * (4 * 64 * 64 + 2 * 64 * 256)
    assert as_json("ab", model, "--tokens", 32, "--tokens", 512, "--seconds", 60)["speedup"] < 0.5
    assert "tokens a second" in benchsuite("predict", "--model", model, "--rounds", 1).stdout
    huge = folder({"model_type": "llama", "hidden_size": 32768, "intermediate_size": 131072})
    assert "more than this machine has" in refusal("run", "--model", huge)


@pytest.mark.long
@pytest.mark.parametrize("name", ["timm:resnet18.a1_in1k", "torchvision:resnet18"])
def test_the_vision_libraries_build_the_same_network(tmp_path, name):
    pytest.importorskip(name.partition(":")[0])
    model = count_case(case_of(name, 1, "fp32", {"task": "infer"}, tmp_path.as_posix()), ["cuda"])
    assert model.weights == 11_689_512
    assert model.steps["cuda"].passes[0].convolution_flop.at(1) == pytest.approx(3.63e9, rel=0.01)
    assert "did you mean resnet18" in failure(tmp_path, name.replace("resnet18", "resnt18"))


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        ({"model_type": "detr"}, {}, "its architecture, detr, is not supported"),
        ({"model_type": "new", "auto_map": {"AutoConfig": "a.B"}}, {}, "benchsuite never runs"),
        (BERT, {"task": "generate"}, "distilbert generates no text"),
        (BERT, {"tokens": 513}, "at most 512 tokens"),
        (VIT, {"tokens": 8}, "leave --tokens out"),
        ({"n_layer": 2}, {}, "needs a model_type"),
        (GPT | {"resid_pdrop": "high"}, {}, "resid_pdrop in its config.json is not valid"),
        (GPT | {"activation_function": "swirl"}, {}, "activation_function in its config.json"),
        (GPT, {"lora_rank": 4, "lora_modules": "q_proj"}, "--lora-modules takes c_attn, c_proj"),
    ],
)
def test_what_cannot_be_built_gets_a_clear_message(tmp_path, config, options, words):
    assert words in failure(tmp_path, config, **options)


def test_a_missing_library_is_named_with_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    assert f"-m pip install timm torch=={torch.__version__.partition('+')[0]}" in failure(
        tmp_path, "timm:resnet18"
    )


def test_the_hub_gives_only_a_configuration_and_each_refusal_is_clear(tmp_path, monkeypatch):
    from huggingface_hub import constants

    asked, body = (
        [],
        json.dumps(GPT | {"auto_map": {"AutoModelForCausalLM": "code.Model"}}).encode(),
    )

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            error = {"gated": "GatedRepo", "absent": "RepoNotFound"}.get(self.path.split("/")[2])
            self.send_response(401 if error else 200)
            headers = (
                {"X-Error-Code": error} if error else {"X-Repo-Commit": "a" * 40, "ETag": '"b"'}
            )
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants,
            "HUGGINGFACE_CO_URL_TEMPLATE",
            address + "/{repo_id}/resolve/{revision}/{filename}",
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        case = case_of("hf:some/model", 1, "fp32", {}, tmp_path.as_posix())
        assert count_case(case, ["cuda"]).architecture == "GPT2LMHeadModel"
        assert "it is gated" in failure(tmp_path, "hf:some/gated")
        assert "no model of that name" in failure(tmp_path, "hf:some/absent")
        server.shutdown()
    assert all(path.endswith("/config.json") for path in asked if "/resolve/" in path)
    assert "cannot be reached" in failure(tmp_path, "hf:some/other")
    assert count_case(case, ["cuda"]).architecture == "GPT2LMHeadModel"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "timm:hf-hub:someone/model"}, "neither a folder nor a name"),
        ({"model": "timm:resnet18", "task": "generate"}, "generate no text"),
        ({"model": "hf:a/b", "task": "infer", "lora_rank": 4}, "--lora goes with --task train"),
        ({"model": "net.py:make", "tokens": 4}, "--tokens is for a named model"),
        ({"tokens": 4}, "--tokens goes with --model"),
        ({"model": "hf:a/b", "precisions": "int4"}, "takes --quantize 4"),
        ({"model": "hf:a/b", "quantize": 3}, "choose from 4, 8, none"),
    ],
)
def test_options_that_do_not_fit_are_refused_before_any_work(options, words):
    with pytest.raises(InputError, match=words):
        user_workload(RunOptions(**options))


class Keywords(torch.nn.Module):
    def forward(self, *, x, labels=None):
        return {"logits": 2 * x, "loss": None if labels is None else (x - labels).sum()}


class OneDictionary(torch.nn.Module):
    def forward(self, batch):
        return 2 * batch["x"]


X, Y, L1 = torch.full((1, 1), 3.0), torch.ones(1, 1), torch.nn.L1Loss()


@pytest.mark.parametrize(
    ("model", "batch", "loss", "value"),
    [
        (Keywords(), {"x": X, "labels": Y}, OWN_LOSS, 2),
        (Keywords(), {"x": X, "labels": Y}, lambda output: output["loss"], 2),
        (Keywords(), {"x": X, "labels": Y}, L1, 5),
        (Keywords(), [{"x": X}, Y], L1, 5),
        (Keywords(), {"x": X}, L1, 6),
        (OneDictionary(), [{"x": X}, Y], L1, 5),
        (OneDictionary(), {"x": X, "y": Y}, torch.nn.functional.l1_loss, 5),
    ],
)
def test_a_dictionary_batch_trains_however_the_model_takes_it(model, batch, loss, value):
    assert ModelCall(Parts(model, batch, loss), model).loss(batch) == value


@pytest.mark.parametrize("layer", [torch.nn.Conv2d, torch.nn.ConvTranspose2d])
def test_a_depthwise_layers_backward_pass_is_twice_its_forward_pass(layer):
    model, images = layer(8, 8, 3, groups=8), torch.ones(2, 8, 5, 5, requires_grad=True)
    with OperationCounter() as counter:
        model(images).sum().backward()
    forward, backward = (flop for flop, *_ in counter.operations if flop)
    assert backward == 2 * forward
