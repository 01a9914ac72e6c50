"""The small networks of the field reports."""

from benchsuite_runner.protocol import Layer
from benchsuite_runner.suite.graph import Graph


def _perceptron(inputs: int, hidden: list[int], outputs: int) -> list[Layer]:
    net, x = Graph(inputs), 0
    for width in hidden:
        x = net.relu(net.dense(x, width))
    net.dense(x, outputs, gain=1)
    return net.layers


def mlp() -> list[Layer]:
    return _perceptron(784, [128], 10)


def dqn() -> list[Layer]:
    return _perceptron(4, [16, 16, 16], 2)


def cnn() -> list[Layer]:
    net, x = Graph(28, 28, 1), 0

    def normalised(x: int) -> int:
        return net.batch_norm(net.relu(x), epsilon=1e-3, momentum=0.99)

    for channels in (32, 64):
        for _ in range(2):
            x = normalised(net.conv(x, channels, 3, bias=True))
        x = net.max_pool(x, 2)
    x = normalised(net.dense(net.flatten(x), 512))
    net.dense(net.dropout(x, 0.7), 10, gain=1)
    return net.layers
