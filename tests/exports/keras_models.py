"""Small models with seeded random weights. Each takes Keras 3 or `tf_keras`, and builds in it.

A model with many outputs tries one layer on each, since an export costs more than a layer.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

Builder = Callable[[Any], Any]
MODELS: dict[str, Builder] = {}


def model(builder: Builder) -> Builder:
    MODELS[builder.__name__] = builder
    return builder


def build(name: str, keras: Any) -> Any:
    """The model, with no weight left at zero or one, where a mix-up would not show."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(1)
    built = MODELS[name](keras)
    random = np.random.default_rng(1)
    for weight in built.weights:
        values = np.asarray(weight.numpy())
        if values.dtype.kind == "f" and values.ndim:
            noise = random.uniform(-0.3, 0.3, values.shape)
            weight.assign((values + noise * (0.3 if values.ndim > 1 else 1)).astype(values.dtype))
    return built


def is_keras_3(keras: Any) -> bool:
    return hasattr(keras, "ops")


def fan(keras: Any, shape: tuple[int, ...], branches: list[Callable[[Any], Any]]) -> Any:
    x = keras.Input(shape, name="x")
    return keras.Model(x, [branch(x) for branch in branches])


@model
def mlp(keras: Any) -> Any:
    k = keras.layers
    hidden = [k.Dense(7, "relu"), k.Dropout(0.5), k.BatchNormalization(), k.Dense(5, "tanh")]
    return keras.Sequential([keras.Input((3, 4)), k.Flatten(), *hidden, k.Dense(4, "softmax")])


@model
def mobilenet_v2(keras: Any) -> Any:
    k = keras.layers
    image = keras.Input((12, 12, 3), name="image")
    x = k.Conv2D(8, 3, 2, "valid", use_bias=False)(k.ZeroPadding2D(((0, 1), (0, 1)))(image))
    x = k.ReLU(6.0)(k.BatchNormalization()(x))
    y = k.ReLU(6.0)(k.BatchNormalization()(k.Conv2D(16, 1, use_bias=False)(x)))
    y = k.ReLU(6.0)(k.BatchNormalization()(k.DepthwiseConv2D(3, padding="same")(y)))
    x = k.Add()([x, k.BatchNormalization()(k.Conv2D(8, 1)(y))])
    return keras.Model(image, k.Dense(5)(k.GlobalAveragePooling2D()(x)))


@model
def mobilenet_v3(keras: Any) -> Any:
    k = keras.layers

    def gate(x: Any) -> Any:
        return k.ReLU(6.0)(x + 3.0) * (1.0 / 6.0)

    image = keras.Input((8, 8, 3), name="image")
    x = k.Conv2D(6, 3, padding="same")(k.Rescaling(2.0, -0.5)(image))
    x = k.Multiply()([x, gate(x)])
    y = k.DepthwiseConv2D(5, padding="same")(x)
    s = k.Conv2D(3, 1, activation="relu")(k.GlobalAveragePooling2D(keepdims=True)(y))
    y = k.Multiply()([y, gate(k.Conv2D(6, 1)(s))])
    x = k.AveragePooling2D(4)(x + k.Conv2D(6, 1)(y))
    return keras.Model(image, k.Softmax()(k.Dense(4)(k.Flatten()(x))))


@model
def unet(keras: Any) -> Any:
    k = keras.layers
    image = keras.Input((8, 8, 1), name="image")
    top = k.Conv2D(3, 3, padding="same", activation="relu")(image)
    middle = k.Conv2D(4, 3, padding="same", activation="relu")(k.MaxPooling2D()(top))
    x = k.Conv2D(6, 3, padding="same", activation="relu")(k.MaxPooling2D()(middle))
    x = k.Concatenate()([k.Conv2DTranspose(4, 2, 2)(x), middle])
    x = k.Concatenate()([k.UpSampling2D()(k.Conv2D(3, 3, padding="same")(x)), top])
    return keras.Model(image, k.Conv2D(1, 1, activation="sigmoid")(x))


@model
def autoencoder(keras: Any) -> Any:
    k = keras.layers
    down = [k.Conv1D(4, 5, 2, "same", activation="relu"), k.MaxPooling1D(), k.Conv1D(2, 3, 1, "same")]
    up = [k.UpSampling1D(), k.Conv1DTranspose(4, 3, 2, "same", activation="relu"), k.Conv1D(1, 1)]
    return keras.Sequential([keras.Input((16, 1)), *down, *up])


@model
def squeeze_excite(keras: Any) -> Any:
    k = keras.layers
    image = keras.Input((6, 6, 2), name="image")
    x = k.Conv2D(6, 3, activation="swish")(image)
    s = k.Dense(6, "sigmoid")(k.Dense(2, "relu")(k.GlobalAveragePooling2D()(x)))
    x = k.Multiply()([x, k.Reshape((1, 1, 6))(s)])
    return keras.Model(image, k.Dense(3)(k.GlobalMaxPooling2D()(x)))


@model
def tcn(keras: Any) -> Any:
    k = keras.layers
    signal = keras.Input((15, 2), name="signal")
    x = k.Conv1D(4, 1)(signal)
    for rate in (1, 2, 4):
        x = x + k.Conv1D(4, 3, padding="causal", dilation_rate=rate, activation="relu")(x)
    return keras.Model(signal, k.Dense(2)(x[:, -1, :]))


@model
def lstm(keras: Any) -> Any:
    k = keras.layers
    return keras.Sequential([keras.Input((5, 3)), k.LSTM(4), k.Dense(2)])


@model
def gru(keras: Any) -> Any:
    k = keras.layers
    return keras.Sequential([keras.Input((5, 3)), k.GRU(4, return_sequences=True), k.Dense(2)])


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
    return fan(keras, (3, 4, 2), [k.UpSampling2D((2, 3), interpolation="bilinear"), k.Resizing(4, 3)])


@model
def activations(keras: Any) -> Any:
    k = keras.layers
    names = ["relu", "sigmoid", "tanh", "exponential", "swish", "gelu", "hard_sigmoid", "elu"]
    names += ["relu6", "hard_swish", "leaky_relu"] if is_keras_3(keras) else []
    layers = [k.LeakyReLU(0.1), k.PReLU(), k.PReLU(shared_axes=[1]), k.ReLU(0.7), k.Softmax(1)]
    return fan(keras, (6, 5), [*map(k.Activation, names), *layers])


@model
def rare_activations(keras: Any) -> Any:
    k = keras.layers
    names = ["selu", "softplus", "mish"]
    names += ["celu", "hard_tanh", "log_sigmoid"] if is_keras_3(keras) else []
    return fan(keras, (9,), [*map(k.Activation, names), k.ELU(0.5), k.ReLU(1.5, 0.2, 0.4)])


@model
def softsign(keras: Any) -> Any:
    return fan(keras, (9,), [keras.layers.Activation("softsign")])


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
def nested(keras: Any) -> Any:
    k = keras.layers
    inner = keras.Sequential([keras.Input((4,)), k.Dense(3), k.BatchNormalization(), k.Dense(4)])
    inner.layers[0].trainable = False
    p, q = keras.Input((4,)), keras.Input((4,))
    pair = keras.Model([p, q], [k.Dense(2)(p), k.Dense(2)(k.Add()([p, q]))])
    x = keras.Input((4,), name="x")
    first, second = pair([inner(inner(k.GaussianNoise(1.0)(x))), x])
    return keras.Model(x, {"sum": k.Add(name="sum")([first, second]), "other": k.ReLU(name="other")(second)})


@model
def operators(keras: Any) -> Any:
    ops = keras.ops if is_keras_3(keras) else tf
    mean, total = (ops.mean, ops.sum) if is_keras_3(keras) else (tf.reduce_mean, tf.reduce_sum)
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
    return fan(keras, (4, 6), [lambda x: ops.argmax(x, axis=-1), lambda x: ops.argmin(x, axis=1)])


@model
def transfer(keras: Any) -> Any:
    """A frozen base, a layer that two models share, and a model that ends in a nested one."""
    k = keras.layers
    base = keras.Sequential([keras.Input((4,)), k.BatchNormalization(), k.Dense(4)], name="base")
    base.trainable = False
    shared = k.Dense(4, activation=k.LeakyReLU(0.1), name="shared")
    inner = keras.Input((4,))
    head = keras.Model(inner, k.Dense(4)(shared(inner)), name="head")
    x = keras.Input((4,), name="features")
    return keras.Model(x, head(head(shared(base(x)))))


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
