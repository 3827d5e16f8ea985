"""Small PyTorch models of the kinds that users export, each with the shapes of its inputs."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as fn

Shapes = list[tuple[int, ...]]


class Net(nn.Module):
    """A function of some layers and the inputs."""

    def __init__(self, function: Callable[..., object], *layers: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, y: Tensor | None = None) -> object:
        return self.function(self.layers, *([x] if y is None else [x, y]))


def conv(
    inputs: int, outputs: int, kernel: int, activation: nn.Module, **more: int
) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **more)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation)


def head(channels: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 5))


def residual(*layers: nn.Module) -> nn.Module:
    return Net(lambda m, x: x + m[0](x), nn.Sequential(*layers))


def excite(channels: int, activation: nn.Module, gate: nn.Module) -> nn.Module:
    down, up = (
        nn.Conv2d(channels, channels // 2, 1),
        nn.Conv2d(channels // 2, channels, 1),
    )
    weights = nn.Sequential(nn.AdaptiveAvgPool2d(1), down, activation, up, gate)
    return Net(lambda m, x: x * m[0](x), weights)


def mobilenet() -> nn.Module:
    block = residual(
        conv(8, 16, 1, nn.ReLU6()),
        conv(16, 16, 3, nn.Hardswish(), groups=16),
        excite(16, nn.ReLU(), nn.Hardsigmoid()),
        conv(16, 8, 1, nn.Identity()),
    )
    return nn.Sequential(conv(3, 8, 3, nn.Hardswish(), stride=2), block, head(8))


def resnet(*widths: int) -> nn.Module:
    def block(inputs: int, outputs: int) -> nn.Module:
        stride = outputs // inputs
        first = conv(inputs, outputs, 3, nn.ReLU(), stride=stride)
        skip = (
            conv(inputs, outputs, 1, nn.Identity(), stride=stride)
            if stride > 1
            else nn.Identity()
        )
        last = conv(outputs, outputs, 3, nn.Identity())
        return Net(lambda m, x: (m[1](m[0](x)) + m[2](x)).relu(), first, last, skip)

    stem = [conv(3, widths[0], 7, nn.ReLU(), stride=2), nn.MaxPool2d(3, 2, 1)]
    return nn.Sequential(
        *stem, *map(block, (widths[0], *widths), widths), head(widths[-1])
    )


def super_resolution() -> nn.Module:
    def forward(m: nn.ModuleList, x: Tensor) -> Tensor:
        detail = fn.pixel_shuffle(m[2](m[1](m[0](x).tanh()).tanh()), 2)
        return (detail + fn.interpolate(x, scale_factor=2, mode="bilinear")).clamp(
            -2, 2
        )

    sizes = [(1, 8, 5, 1, 2), (8, 4, 3, 1, 1), (4, 4, 3, 1, 1)]
    return Net(forward, *(nn.Conv2d(*size) for size in sizes))


def unet() -> nn.Module:
    def forward(m: nn.ModuleList, x: Tensor) -> Tensor:
        skip = m[0](x)
        return m[3](torch.cat([skip, m[2](m[1](fn.max_pool2d(skip, 2)))], 1)).sigmoid()

    down = [conv(1, 4, 3, nn.ReLU()), conv(4, 8, 3, nn.LeakyReLU(0.1))]
    return Net(
        forward, *down, nn.ConvTranspose2d(8, 4, 2, 2), nn.Conv2d(8, 1, 3, padding=1)
    )


def autoencoder() -> nn.Module:
    return nn.Sequential(
        *[
            nn.Conv1d(2, 6, 5, 2, 2),
            nn.ELU(),
            nn.Conv1d(6, 4, 3, 2, 2, dilation=2),
            nn.PReLU(4),
        ],
        *[nn.ConvTranspose1d(4, 6, 4, 2, 1, groups=2), nn.Mish()],
        *[nn.ConvTranspose1d(6, 2, 5, 2, 2, output_padding=1), nn.Tanh()],
    )


def shufflenet() -> nn.Module:
    def forward(m: nn.ModuleList, x: Tensor) -> Tensor:
        kept, changed = m[0](x).chunk(2, 1)
        x = torch.cat([kept, m[1](changed)], 1)
        batch, channels, rows, columns = x.shape
        x = x.view(batch, 2, channels // 2, rows, columns).transpose(1, 2)
        return m[3](m[2](x.reshape(batch, channels, rows, columns)).mean([2, 3]))

    mix = conv(8, 8, 1, nn.ReLU(), groups=2)
    return Net(
        forward,
        conv(3, 8, 3, nn.ReLU()),
        conv(4, 4, 3, nn.ReLU()),
        mix,
        nn.Linear(8, 5),
    )


def densenet() -> nn.Module:
    def grow(channels: int) -> nn.Module:
        layers = [
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Conv2d(channels, 3, 3, padding=1),
        ]
        return Net(lambda m, x: torch.cat([x, m[0](x)], 1), nn.Sequential(*layers))

    pool = nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False)
    return nn.Sequential(
        nn.Conv2d(3, 4, 3), grow(4), grow(7), pool, nn.AvgPool2d(3, 1, 1), head(10)
    )


def between_convolutions(*layers: nn.Module) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), *layers, nn.Conv2d(4, 2, 1)
    )


def recurrent(
    kind: type[nn.RNNBase], pick: Callable[..., Tensor], **more: int
) -> nn.Module:
    layer = kind(5, 6, batch_first=True, **more)
    width = 12 if layer.bidirectional else 6
    return Net(lambda m, x: m[1](pick(*m[0](x))), layer, nn.Linear(width, 4))


def mlp(*activations: nn.Module) -> nn.Module:
    hidden = [
        layer for activation in activations for layer in (nn.Linear(12, 12), activation)
    ]
    return nn.Sequential(*hidden, nn.Linear(12, 6))


def two_by_two(m: nn.ModuleList, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    a, b = m[0](x), m[1](y)
    both = torch.maximum(a, b) - torch.where(a > 0.1, a, 0.2 * a) * b.clamp(-0.5, 0.5)
    return both.softmax(1), fn.glu(both)[:, ::2].abs()


IMAGE, SMALL, SEQUENCE = [(3, 12, 12)], [(2, 6, 6)], [(7, 5)]
MODELS: dict[str, tuple[Callable[[], nn.Module], Shapes]] = {
    "mobilenet": (mobilenet, IMAGE),
    "unet": (unet, [(1, 12, 12)]),
    "autoencoder": (autoencoder, [(2, 32)]),
    "excite": (
        lambda: nn.Sequential(
            conv(3, 8, 3, nn.SiLU()), excite(8, nn.SiLU(), nn.Sigmoid()), head(8)
        ),
        IMAGE,
    ),
    "shufflenet": (shufflenet, IMAGE),
    "densenet": (densenet, IMAGE),
    "pixel_shuffle": (
        lambda: between_convolutions(
            nn.PixelUnshuffle(2), nn.Conv2d(16, 16, 1), nn.PixelShuffle(2)
        ),
        SMALL,
    ),
    "bilinear": (
        lambda: between_convolutions(
            nn.Upsample(scale_factor=2, mode="bilinear"), nn.Upsample(scale_factor=2)
        ),
        SMALL,
    ),
    "resample": (
        lambda: between_convolutions(
            nn.Upsample((9, 11), mode="bilinear", align_corners=True),
            nn.Upsample(scale_factor=2, mode="bicubic"),
        ),
        SMALL,
    ),
    "padding": (
        lambda: between_convolutions(
            nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"),
            nn.Conv2d(4, 4, 3, padding=1, padding_mode="circular"),
            nn.Conv2d(4, 4, 2, padding="same"),
            nn.ReplicationPad2d(1),
            nn.ConstantPad2d((1, 0, -1, 2), 0.5),
        ),
        SMALL,
    ),
    "norms": (
        lambda: between_convolutions(
            nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True), nn.LayerNorm([6, 6])
        ),
        SMALL,
    ),
    "lstm_stacked": (
        lambda: recurrent(nn.LSTM, lambda _, s: s[0][-1], num_layers=2),
        SEQUENCE,
    ),
    "lstm_both_ways": (
        lambda: recurrent(nn.LSTM, lambda y, _: y[:, -1], bidirectional=True),
        SEQUENCE,
    ),
    "gru_stacked_both_ways": (
        lambda: recurrent(
            nn.GRU,
            lambda _, h: torch.cat([h[-2], h[-1]], 1),
            num_layers=2,
            bidirectional=True,
        ),
        SEQUENCE,
    ),
    "rnn": (lambda: recurrent(nn.RNN, lambda y, _: y), SEQUENCE),
    "gelu_mlp": (lambda: mlp(nn.GELU(), nn.GELU("tanh")), [(12,)]),
    "activations": (
        lambda: nn.Sequential(
            mlp(nn.SELU(), nn.Softplus(), nn.CELU(), nn.Softsign(), nn.LogSigmoid()),
            nn.LogSoftmax(1),
        ),
        [(12,)],
    ),
    "two_by_two": (
        lambda: Net(two_by_two, nn.Linear(4, 8), nn.Linear(6, 8)),
        [(4,), (6,)],
    ),
    "labels": (
        lambda: Net(lambda m, x: (m[0](x).argmax(1), *m[0](x).topk(2)), mlp()),
        [(12,)],
    ),
    "resnet": (lambda: resnet(8, 8, 16), [(3, 24, 24)]),
    "layer_norm": (
        lambda: residual(
            nn.LayerNorm(32), nn.Linear(32, 48), nn.GELU(), nn.Linear(48, 32)
        ),
        [(4, 32)],
    ),
    "super_resolution": (super_resolution, [(1, 10, 10)]),
}


def build(name: str) -> tuple[nn.Module, Shapes]:
    """In evaluation mode, with normalisations that do something."""
    torch.manual_seed(0)
    make, shapes = MODELS[name]
    model = make()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.2)
            layer.running_var.uniform_(0.1, 0.5)
        if isinstance(
            layer, nn.BatchNorm2d | nn.GroupNorm | nn.InstanceNorm2d | nn.LayerNorm
        ):
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, 0, 0.2)
    return model.eval(), shapes
