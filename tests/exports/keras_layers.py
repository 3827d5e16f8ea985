"""Models that try one layer on each of their outputs, since an export costs more than a layer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from keras_models import is_keras_3, model


def fan(
    keras: Any, shape: tuple[int, ...], branches: list[Callable[[Any], Any]]
) -> Any:
    x = keras.Input(shape, name="x")
    return keras.Model(x, [branch(x) for branch in branches])


@model
def recurrent(keras: Any) -> Any:
    k = keras.layers
    return fan(keras, (4, 3), [
        k.SimpleRNN(2, "relu"),
        k.GRU(2, reset_after=False, go_backwards=True, return_sequences=True),
        k.LSTM(2, recurrent_activation="hard_sigmoid", use_bias=False, unroll=True),
        k.Bidirectional(k.LSTM(2, return_sequences=True)),
        k.Bidirectional(k.GRU(2), merge_mode="sum"),
        lambda x: k.LSTM(2, return_state=True)(x)[2],
        k.RNN(k.GRUCell(2)),
    ])  # fmt: skip


@model
def convolutions(keras: Any) -> Any:
    k = keras.layers
    return fan(keras, (7, 6, 4), [
        k.Conv2D(3, (2, 4), 2, "same", activation="relu"),
        k.Conv2D(2, (3, 2), padding="same", dilation_rate=(2, 3)),
        k.Conv2D(4, 3, (2, 1), groups=2, use_bias=False),
        k.DepthwiseConv2D(3, 2, "same", depth_multiplier=2),
        k.DepthwiseConv2D(2, dilation_rate=2),
        k.SeparableConv2D(3, 3, depth_multiplier=2, activation="tanh"),
        k.Conv2DTranspose(2, 3, 2, "same", activation="relu"),
        k.Conv2DTranspose(1, (4, 1), (3, 2)),
        k.Dense(2),
    ])  # fmt: skip


@model
def signals(keras: Any) -> Any:
    k = keras.layers
    return fan(keras, (9, 2), [
        k.Conv1D(2, 3, padding="same", dilation_rate=2),
        k.DepthwiseConv1D(3, depth_multiplier=2),
        k.SeparableConv1D(3, 2, 2, "same"),
        k.AveragePooling1D(4, 2, "same"),
        k.GlobalAveragePooling1D(),
        k.GlobalMaxPooling1D(keepdims=True),
        k.ZeroPadding1D((2, 1)),
        k.Cropping1D((1, 3)),
        k.TimeDistributed(k.Dense(3, "relu")),
        lambda x: k.RepeatVector(3)(k.Flatten()(x)),
    ])  # fmt: skip


@model
def views(keras: Any) -> Any:
    k = keras.layers
    return fan(keras, (5, 4, 3), [
        k.MaxPooling2D(3, 2, "same"),
        k.AveragePooling2D((3, 2), (1, 2), "same"),
        k.AveragePooling2D(2),
        k.GlobalAveragePooling2D(),
        k.Permute((3, 1, 2)),
        k.Reshape((-1, 6)),
        k.Cropping2D(((1, 0), (1, 2))),
        k.ZeroPadding2D((1, 2)),
        k.UpSampling2D((2, 3)),
        lambda x: k.Concatenate(axis=1)([x, k.Dense(3)(x)]),
    ])  # fmt: skip


@model
def bilinear(keras: Any) -> Any:
    k = keras.layers
    return fan(
        keras,
        (3, 4, 2),
        [k.UpSampling2D((2, 3), interpolation="bilinear"), k.Resizing(4, 3)],
    )


@model
def activations(keras: Any) -> Any:
    k = keras.layers
    names = ["relu", "sigmoid", "tanh", "exponential", "swish", "gelu", "hard_sigmoid"]
    names += ["relu6", "hard_swish", "leaky_relu"] if is_keras_3(keras) else []
    layers = [
        k.LeakyReLU(0.1),
        k.PReLU(),
        k.PReLU(shared_axes=[1]),
        k.ReLU(0.7),
        k.Softmax(1),
    ]
    return fan(keras, (6, 5), [*map(k.Activation, names), *layers])


@model
def rare_activations(keras: Any) -> Any:
    k = keras.layers
    names = ["elu", "selu", "softplus", "mish"]
    names += ["celu", "hard_tanh", "log_sigmoid"] if is_keras_3(keras) else []
    return fan(
        keras, (9,), [*map(k.Activation, names), k.ELU(0.5), k.ReLU(1.5, 0.2, 0.4)]
    )


@model
def softsign(keras: Any) -> Any:
    return fan(keras, (9,), [keras.layers.Activation("softsign")])


@model
def log_softmax(keras: Any) -> Any:
    return fan(
        keras, (9,), [keras.ops.log_softmax if is_keras_3(keras) else tf.nn.log_softmax]
    )


@model
def normalisations(keras: Any) -> Any:
    k = keras.layers
    learned = k.Normalization()
    learned.adapt(np.linspace(0, 3, 60, dtype="float32").reshape(5, 4, 3))
    return fan(keras, (4, 3), [
        k.BatchNormalization(axis=1, center=False),
        k.BatchNormalization(scale=False, epsilon=0.1),
        k.LayerNormalization(),
        k.LayerNormalization(axis=[1, 2], center=False),
        k.Normalization(mean=[1, 2, 3], variance=[4, 5, 6]),
        learned,
        k.Rescaling([1.0, 2.0, 3.0], 0.5),
    ])  # fmt: skip


@model
def merges(keras: Any) -> Any:
    k = keras.layers
    a, b = keras.Input((6, 4), name="left"), keras.Input((4,), name="right")
    shared = k.Dense(4)
    c, d = shared(a), k.Reshape((1, 4))(shared(b))
    joins = [k.Add(), k.Subtract(), k.Multiply(), k.Average(), k.Maximum(), k.Minimum()]
    return keras.Model([a, b], [*(join([c, d]) for join in joins), k.Add()([a, c, a])])


@model
def operators(keras: Any) -> Any:
    ops = keras.ops if is_keras_3(keras) else tf
    mean, total = (
        (ops.mean, ops.sum) if is_keras_3(keras) else (tf.reduce_mean, tf.reduce_sum)
    )
    greatest = ops.max if is_keras_3(keras) else tf.reduce_max
    join = ops.concatenate if is_keras_3(keras) else tf.concat
    return fan(keras, (4, 6), [
        lambda x: 1.5 - x / 3.0,
        lambda x: -x * ops.tanh(x),
        lambda x: ops.abs(x) + np.arange(6, dtype="float32"),
        lambda x: ops.maximum(x, 0.25),
        lambda x: x[:, 1:, ::2],
        lambda x: x[..., None, -2] if is_keras_3(keras) else x[:, :, None, -2],
        lambda x: mean(x, axis=1),
        lambda x: total(x, axis=-1, keepdims=True),
        lambda x: greatest(x, axis=(1, 2), keepdims=True),
        lambda x: ops.transpose(ops.reshape(x, (-1, 3, 8)), (0, 2, 1)),
        lambda x: ops.squeeze(ops.expand_dims(ops.square(x), 1), 1),
        lambda x: join(ops.split(x, 2, axis=2)[::-1], axis=1),
    ])  # fmt: skip


@model
def labels(keras: Any) -> Any:
    ops = keras.ops if is_keras_3(keras) else tf
    return fan(
        keras,
        (4, 6),
        [lambda x: ops.argmax(x, axis=-1), lambda x: ops.argmin(x, axis=1)],
    )


@model
def channels_first(keras: Any) -> Any:
    k, first = keras.layers, {"data_format": "channels_first"}
    return fan(keras, (2, 5, 4), [
        k.Conv2D(3, 2, padding="same", **first),
        k.MaxPooling2D(**first),
        k.GlobalAveragePooling2D(**first),
        k.ZeroPadding2D(((1, 0), (0, 2)), **first),
        k.UpSampling2D(**first),
        k.Flatten(**first),
    ])  # fmt: skip


@model
def rare_layers(keras: Any) -> Any:
    k = keras.layers
    idle = [
        k.Identity(),
        k.SpatialDropout2D(0.5),
        k.AlphaDropout(0.5),
        k.GaussianDropout(0.5),
    ]
    idle += [
        k.ActivityRegularization(),
        k.RandomFlip(),
        k.RandomRotation(0.2),
        k.RandomZoom(0.2),
    ]
    idle += [
        k.RandomTranslation(0.2, 0.2),
        k.RandomContrast(0.2),
        k.RandomBrightness(0.2),
    ]
    return fan(keras, (3, 5, 4), [
        keras.Sequential([*idle, k.Dense(1)]),
        lambda x: k.CenterCrop(2, 2)(k.RandomFlip()(x)),
        k.Resizing(2, 7, "nearest"),
        k.GroupNormalization(2),
        k.UnitNormalization(),
        k.RMSNormalization() if is_keras_3(keras) else k.Normalization(None, 1.0, 2.0, invert=True),
        k.Conv2DTranspose(1, 3, 2, "same", output_padding=(0, 1)),
        k.Conv2DTranspose(1, 2, dilation_rate=2),
        k.Dense(3, "log_softmax" if is_keras_3(keras) else "softmax"),
        lambda x: k.Dot(1)([k.Flatten()(x), k.Flatten()(k.Dense(4)(x))]),
    ])  # fmt: skip


@model
def distributed(keras: Any) -> Any:
    k = keras.layers
    frame = keras.Sequential(
        [keras.Input((4, 4, 2)), k.MaxPooling2D(), k.Flatten(), k.Dense(3)]
    )
    layers = map(k.TimeDistributed, [k.Conv2D(2, 2), k.BatchNormalization(), frame])
    return keras.Sequential([keras.Input((3, 5, 5, 1)), *layers, k.GRU(2)])


@model
def decoder(keras: Any) -> Any:
    k, x = keras.layers, keras.Input((3, 2), name="x")
    _, *states = k.LSTM(2, return_state=True)(x)
    lstm = k.LSTM(2, return_sequences=True)(x, initial_state=states)
    return keras.Model(x, [lstm, k.Bidirectional(k.GRU(2))(x, initial_state=states)])


@model
def rare_operators(keras: Any) -> Any:
    is_new = is_keras_3(keras)
    ops, nn = (keras.ops, keras.ops) if is_new else (tf.math, tf.nn)
    clip, cast, pad = (
        (ops.clip, ops.cast, ops.pad) if is_new else (tf.clip_by_value, tf.cast, tf.pad)
    )
    power, least = (ops.power, ops.min) if is_new else (tf.pow, tf.reduce_min)
    return fan(keras, (2, 3), [
        lambda x: clip(cast(x, "float32"), -0.5, 1.0),
        lambda x: ops.log(ops.sqrt(ops.exp(x) + 1.0)),
        lambda x: pad(x, [[0, 0], [1, 0], [0, 2]], constant_values=0.5),
        lambda x: least(ops.minimum(power(x, 2.0), x), axis=2),
        lambda x: nn.softmax(x, axis=1),
        lambda x: nn.leaky_relu(x, 0.1),
        *(getattr(nn, name) for name in ["gelu", "relu", "relu6", "selu", "sigmoid", "silu"]),
        *([nn.softplus, nn.softsign, nn.hard_sigmoid, nn.hard_silu] if is_new else []),
    ])  # fmt: skip
