"""Record five steps of a small training job with `torch.profiler`, as docs/traces.md shows."""

import gzip
import socket
import sys
from pathlib import Path

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
layers = [nn.Conv2d(3, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.AdaptiveAvgPool2d(1)]
model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, 10)).to(device)
optimizer = torch.optim.Adam(model.parameters())
data = torch.utils.data.TensorDataset(torch.randn(512, 3, 32, 32), torch.randint(10, (512,)))
with torch.profiler.profile(
    schedule=torch.profiler.schedule(wait=5, warmup=2, active=5, repeat=1),
    on_trace_ready=lambda recorded: recorded.export_chrome_trace(sys.argv[1]),
    with_stack=True,
) as profiler:
    for inputs, labels in torch.utils.data.DataLoader(data, batch_size=32):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device)).backward()
        optimizer.step()
        profiler.step()

# The profiler writes the host's name, and the kit's results are meant to be shared.
file = Path(sys.argv[1])
text = gzip.decompress(file.read_bytes()).decode()
file.write_bytes(gzip.compress(text.replace(f'"{socket.gethostname()}"', '"host"').encode()))
