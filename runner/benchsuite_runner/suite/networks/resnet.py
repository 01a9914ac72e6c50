"""ResNet-18 as torchvision lays it out, and ResNet50 as Keras does."""

from benchsuite_runner.protocol import Layer
from benchsuite_runner.suite.graph import Graph

# An untrained network's activations double with each block. Starting each branch small keeps
# them within fp16's range, and changes no amount of work.
_BRANCH_SCALE = 0.25


def resnet18() -> list[Layer]:
    net = Graph(256, 256, 3)

    def unit(x: int, channels: int, kernel: int, stride: int = 1, scale: float = 1.0) -> int:
        x = net.conv(x, channels, kernel, stride=stride)
        return net.batch_norm(x, epsilon=1e-5, momentum=0.9, scale=scale)

    x = net.max_pool(net.relu(unit(0, 64, 7, 2)), 3, padding=1)
    for channels, first_stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        for stride in (first_stride, 1):
            branch = unit(net.relu(unit(x, channels, 3, stride)), channels, 3, 1, _BRANCH_SCALE)
            x = net.relu(net.add(x if stride == 1 else unit(x, channels, 1, stride), branch))
    net.dense(net.global_average(x), 10, gain=1)
    return net.layers


def resnet50() -> list[Layer]:
    net = Graph(32, 32, 3)

    def unit(x: int, channels: int, kernel: int, stride: int = 1, scale: float = 1.0) -> int:
        x = net.conv(x, channels, kernel, stride=stride, bias=True)
        return net.batch_norm(x, epsilon=1.001e-5, momentum=0.99, scale=scale)

    x = net.max_pool(net.relu(unit(0, 64, 7, 2)), 3, padding=1)
    for channels, blocks, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            stride = 1 if block else first_stride
            shortcut = x if block else unit(x, 4 * channels, 1, stride)
            branch = net.relu(unit(net.relu(unit(x, channels, 1, stride)), channels, 3))
            x = net.relu(net.add(shortcut, unit(branch, 4 * channels, 1, 1, _BRANCH_SCALE)))
    net.dense(net.global_average(x), 100, gain=1)
    return net.layers
