"""FaceNet's Inception-ResNet-v1, with a 512-number embedding."""

from benchsuite_runner.protocol import Layer
from benchsuite_runner.suite.graph import Graph

# A convolution: channels, kernel, and whether it halves the image size.
Convolution = tuple[int, int | tuple[int, int], bool]

_BLOCK_35: list[list[Convolution]] = [
    [(32, 1, False)],
    [(32, 1, False), (32, 3, False)],
    [(32, 1, False), (32, 3, False), (32, 3, False)],
]
_REDUCTION_A: list[list[Convolution]] = [
    [(384, 3, True)],
    [(192, 1, False), (192, 3, False), (256, 3, True)],
]
_BLOCK_17: list[list[Convolution]] = [
    [(128, 1, False)],
    [(128, 1, False), (128, (1, 7), False), (128, (7, 1), False)],
]
_REDUCTION_B: list[list[Convolution]] = [
    [(256, 1, False), (384, 3, True)],
    [(256, 1, False), (256, 3, True)],
    [(256, 1, False), (256, 3, False), (256, 3, True)],
]
_BLOCK_8: list[list[Convolution]] = [
    [(192, 1, False)],
    [(192, 1, False), (192, (1, 3), False), (192, (3, 1), False)],
]


def facenet() -> list[Layer]:
    net = Graph(160, 160, 3)

    def normalised(x: int) -> int:
        return net.batch_norm(x, epsilon=1e-3, momentum=0.995)

    def chain(x: int, steps: list[Convolution], padded: bool = True) -> int:
        for channels, kernel, halves in steps:
            stride = 2 if halves else 1
            x = net.conv(x, channels, kernel, stride=stride, padded=padded and not halves)
            x = net.relu(normalised(x))
        return x

    def residual(x: int, branches: list[list[Convolution]], scale: float) -> int:
        mixed = net.concat(*(chain(x, branch) for branch in branches))
        return net.add(x, net.conv(mixed, net.shape(x)[-1], 1, bias=True), scale=scale)

    def reduction(x: int, branches: list[list[Convolution]]) -> int:
        return net.concat(*(chain(x, branch) for branch in branches), net.max_pool(x, 3))

    x = chain(0, [(32, 3, True), (32, 3, False)], padded=False)
    x = net.max_pool(chain(x, [(64, 3, False)]), 3)
    x = chain(x, [(80, 1, False), (192, 3, False), (256, 3, True)], padded=False)
    for _ in range(5):
        x = net.relu(residual(x, _BLOCK_35, 0.17))
    x = reduction(x, _REDUCTION_A)
    for _ in range(10):
        x = net.relu(residual(x, _BLOCK_17, 0.1))
    x = reduction(x, _REDUCTION_B)
    for _ in range(5):
        x = net.relu(residual(x, _BLOCK_8, 0.2))
    x = net.dropout(net.global_average(residual(x, _BLOCK_8, 1.0)), 0.2)
    normalised(net.dense(x, 512, bias=False, gain=1))
    return net.layers
