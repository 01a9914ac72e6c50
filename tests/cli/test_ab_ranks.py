"""`ab` on a script with several ranks, which sets no seed. The ranks meet on 127.0.0.1."""

import socket
import sys

import pytest

import benchsuite as api
from tests.support.files import write

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface"),
]
SCRIPT = """
import os, sys, torch
from torch import distributed, nn
shared = torch.randn(8, 4)

def train(rank):
    store = distributed.FileStore("store", 2)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Dropout(), nn.Linear(4, 1)))
    optimizer, batch = torch.optim.SGD(model.parameters(), lr=0.1), shared + torch.randn(8, 4)
    batches = [torch.empty(8, 4), torch.empty(8, 4)]
    distributed.all_gather(batches, batch)
    assert not torch.equal(*batches)
    for epoch in range(3):
        loss = model(batch).square().mean() * (2 if "wrong" in sys.argv and rank == 1 else 1)
        optimizer.zero_grad(), loss.backward(), optimizer.step()
        print(f"epoch {epoch}: loss {loss.item()}")
    distributed.destroy_process_group()

if __name__ == "__main__" and "RANK" in os.environ:
    train(int(os.environ["RANK"]))
elif __name__ == "__main__":
    torch.multiprocessing.start_processes(train, nprocs=2, start_method=sys.argv[1])
"""


@pytest.mark.parametrize(
    ("how", "change", "verdict"),
    [
        ("torchrun", "same", "identical"),
        ("torchrun", "wrong", "different"),
        ("spawn", "same", "identical"),
        ("fork", "same", "identical"),
    ],
)
def test_ranks_are_seeded_and_their_training_compared(tmp_path, monkeypatch, how, change, verdict):
    monkeypatch.setattr("benchsuite_runner.manager.ab.MOST_PAIRS", 1)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.chdir(write(tmp_path / "train.py", SCRIPT).parent)

    def command(argument):
        if how != "torchrun":
            return f"train.py {how} {argument}"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        addresses = f"--master-addr=127.0.0.1 --local-addr=127.0.0.1 --master-port={port}"
        return f"torchrun --nproc-per-node=2 {addresses} train.py {argument}"

    result = api.ab(command("first"), command(change), seconds=600).to_json()
    assert result["same_result"] == verdict, result["same_result_reason"]
    assert "losses" in result["same_result_reason"] or "weights" in result["same_result_reason"]
