"""Small Keras models for tf2onnx, each with the shape of its input."""

from collections.abc import Callable
from typing import Any

import tf_keras as keras
from tf_keras import layers


def mobilenet(x: Any) -> Any:
    x = layers.Conv2D(8, 3, 2)(layers.ZeroPadding2D(((0, 1), (0, 1)))(x))
    x = layers.ReLU(6)(layers.BatchNormalization()(x))
    y = layers.DepthwiseConv2D(3, padding="same", activation="swish")(x)
    gate = layers.Dense(8, "hard_sigmoid")(layers.GlobalAveragePooling2D()(y))
    y = layers.Conv2D(8, 1)(layers.Multiply()([y, layers.Reshape((1, 1, 8))(gate)]))
    return layers.Dense(5, "softmax")(layers.GlobalMaxPooling2D()(layers.Add()([x, y])))


def unet(x: Any) -> Any:
    skip = layers.LeakyReLU()(layers.Conv2D(4, 3, padding="same")(x))
    low = layers.SeparableConv2D(6, 3, padding="same")(layers.AveragePooling2D()(skip))
    ups = [
        layers.Conv2DTranspose(3, 3, 2, padding="same")(
            layers.PReLU(shared_axes=[1, 2])(low)
        ),
        layers.UpSampling2D()(low),
        layers.UpSampling2D(interpolation="bilinear")(low),
    ]
    joined = layers.Cropping2D(1)(layers.Concatenate()([skip, *ups]))
    return layers.Conv2D(2, 1, activation="sigmoid")(joined)


def autoencoder(x: Any) -> Any:
    x = layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="elu")(x)
    x = layers.Dense(12, "selu")(layers.Flatten()(layers.MaxPooling1D()(x)))
    x = layers.UpSampling1D()(layers.Reshape((4, 3))(layers.LayerNormalization()(x)))
    return layers.Conv1DTranspose(2, 4, 2, padding="same")(x)


def recurrent(x: Any) -> Any:
    x = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(x)
    return layers.Dense(3)(layers.GRU(5)(x))


def lstm(x: Any) -> Any:
    return layers.Dense(3)(layers.LSTM(5)(layers.LSTM(4, return_sequences=True)(x)))


MODELS: dict[str, tuple[Callable[[Any], Any], tuple[int, ...]]] = {
    "mobilenet": (mobilenet, (12, 12, 3)),
    "unet": (unet, (8, 8, 2)),
    "autoencoder": (autoencoder, (16, 2)),
    "recurrent": (recurrent, (6, 3)),
    "lstm": (lstm, (6, 3)),
}


def build(name: str) -> tuple[keras.Model, tuple[int, ...]]:
    """With biases that are not zero."""
    keras.utils.set_random_seed(0)
    function, shape = MODELS[name]
    x = keras.Input(shape, name="x")
    model = keras.Model(x, function(x))
    for weight in model.weights:
        if "bias" in weight.name:
            weight.assign(keras.backend.random_normal(weight.shape, stddev=0.1))
    return model, shape
