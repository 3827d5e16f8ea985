"""Small models with seeded random weights. Each takes Keras 3 or `tf_keras`, and builds in it."""

from collections.abc import Callable
from typing import Any

import numpy as np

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
            weight.assign(
                (values + noise * (0.3 if values.ndim > 1 else 1)).astype(values.dtype)
            )
    for layer in built.layers:
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()
    return built


def is_keras_3(keras: Any) -> bool:
    return hasattr(keras, "ops")


@model
def mlp(keras: Any) -> Any:
    k = keras.layers
    hidden = [
        k.Dense(7, "relu"),
        k.Dropout(0.5),
        k.BatchNormalization(),
        k.Dense(5, "tanh"),
    ]
    return keras.Sequential(
        [keras.Input((3, 4)), k.Flatten(), *hidden, k.Dense(4, "softmax")]
    )


@model
def mobilenet_v2(keras: Any) -> Any:
    k = keras.layers
    image = keras.Input((12, 12, 3), name="image")
    x = k.Conv2D(8, 3, 2, "valid", use_bias=False)(
        k.ZeroPadding2D(((0, 1), (0, 1)))(image)
    )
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
    down = [
        k.Conv1D(4, 5, 2, "same", activation="relu"),
        k.MaxPooling1D(),
        k.Conv1D(2, 3, 1, "same"),
    ]
    up = [
        k.UpSampling1D(),
        k.Conv1DTranspose(4, 3, 2, "same", activation="relu"),
        k.Conv1D(1, 1),
    ]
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
        x = x + k.Conv1D(4, 3, padding="causal", dilation_rate=rate, activation="relu")(
            x
        )
    return keras.Model(signal, k.Dense(2)(x[:, -1, :]))


@model
def open_length(keras: Any) -> Any:
    k = keras.layers
    layers = [
        k.Conv1D(3, 3, padding="same", dilation_rate=2),
        k.MaxPooling1D(),
        k.Dense(2),
    ]
    return keras.Sequential([keras.Input((None, 2)), *layers])


@model
def lstm(keras: Any) -> Any:
    k = keras.layers
    return keras.Sequential([keras.Input((5, 3)), k.LSTM(4), k.Dense(2)])


@model
def gru(keras: Any) -> Any:
    k = keras.layers
    return keras.Sequential(
        [keras.Input((5, 3)), k.GRU(4, return_sequences=True), k.Dense(2)]
    )


@model
def nested(keras: Any) -> Any:
    k = keras.layers
    inner = keras.Sequential(
        [keras.Input((4,)), k.Dense(3), k.BatchNormalization(), k.Dense(4)]
    )
    inner.layers[0].trainable = False
    p, q = keras.Input((4,)), keras.Input((4,))
    pair = keras.Model([p, q], [k.Dense(2)(p), k.Dense(2)(k.Add()([p, q]))])
    x = keras.Input((4,), name="x")
    first, second = pair([inner(inner(k.GaussianNoise(1.0)(x))), x])
    return keras.Model(
        x,
        {
            "sum": k.Add(name="sum")([first, second]),
            "other": k.ReLU(name="other")(second),
        },
    )


@model
def by_name(keras: Any) -> Any:
    """A model whose inputs are a list, not in the order of their names, is called with a dictionary."""
    k = keras.layers
    q, p = keras.Input((4,), name="q"), keras.Input((4,), name="p")
    pair = keras.Model([q, p], k.Subtract()([q, k.Dense(4)(p)]))
    x = keras.Input((4,), name="x")
    return keras.Model(x, k.ReLU(name="y")(pair({"p": x, "q": k.Dense(4)(x)})))


@model
def transfer(keras: Any) -> Any:
    """A frozen base, a layer that two models share, and a model that ends in a nested one."""
    k = keras.layers
    base = keras.Sequential(
        [keras.Input((4,)), k.BatchNormalization(), k.Dense(4)], name="base"
    )
    base.trainable = False
    shared = k.Dense(4, activation=k.LeakyReLU(0.1), name="shared")
    inner = keras.Input((4,))
    head = keras.Model(inner, k.Dense(4)(shared(inner)), name="head")
    x = keras.Input((4,), name="features")
    return keras.Model(x, head(head(shared(base(x)))))


@model
def long_memory(keras: Any) -> Any:
    """Its cell grows past 10, where TFLite's fused LSTM clips it, and is sometimes forgotten."""
    layer = keras.layers.LSTM(1, return_sequences=True)
    built = keras.Sequential([keras.Input((48, 1)), layer])
    layer.set_weights(
        [np.array([[0, 30, 0, 0]]), np.zeros((1, 4)), np.array([5, 55, 5, 5])]
    )
    return built


@model
def application_v2(keras: Any) -> Any:
    return keras.applications.MobileNetV2((32, 32, 3), 0.35, weights=None, classes=4)


@model
def application_v3(keras: Any) -> Any:
    return keras.applications.MobileNetV3Small(
        (32, 32, 3), 0.25, weights=None, classes=4
    )
