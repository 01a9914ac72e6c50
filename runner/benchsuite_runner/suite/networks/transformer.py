"""A GPT-style decoder, normalised before each branch, with an untied output layer."""

from benchsuite_runner.protocol import Layer
from benchsuite_runner.suite.graph import Graph

_VOCABULARY, _TOKENS, _WIDTH, _HEADS, _DEPTH = 8192, 256, 512, 8, 6


def transformer() -> list[Layer]:
    net = Graph(_TOKENS, vocabulary=_VOCABULARY)
    x = net.embedding(0, _WIDTH)
    for _ in range(_DEPTH):
        x = net.add(x, net.causal_attention(net.layer_norm(x), _HEADS))
        hidden = net.gelu(net.dense(net.layer_norm(x), 4 * _WIDTH))
        x = net.add(x, net.dense(hidden, _WIDTH, gain=1))
    net.dense(net.layer_norm(x), _VOCABULARY, bias=False, gain=1)
    return net.layers
