"""Packs some exported cases, with fewer samples, into the archive that the tests read.

python tests/exports/tflite_keras_fixtures.py FOLDER network/tests/formats/fixtures.zip
"""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np

# By the start of a case's name and its model's file: the rest of each name.
FIXTURES = {
    (
        "keras3",
        "model.keras",
    ): """activations autoencoder bilinear channels_first convolutions
        decoder distributed labels merges mlp nested normalisations operators rare_activations rare_layers
        rare_operators recurrent signals softsign squeeze_excite transfer views""",
    ("keras3", "model.h5"): "by_name mlp nested operators recurrent transfer",
    ("keras2", "model.keras"): "activations by_name operators rare_operators transfer",
    (
        "keras2",
        "model.h5",
    ): "convolutions decoder mlp nested normalisations operators recurrent",
    (
        "float",
        "model.tflite",
    ): "arithmetic convolutions functions log_softmax normalisations norms softsign",
    (
        "int8",
        "model.tflite",
    ): """functions interpolation layouts open_length operators rare_activations
        squeeze_excite tcn views""",
    ("ties", "model.tflite"): "convolutions mlp",
    ("near", "model.tflite"): "activations arithmetic merges",
    (
        "ratio",
        "model.tflite",
    ): """abs_int8 conv_2d_int8 conv_2d_uint8 depthwise_conv_2d_uint8
        fully_connected_int8 fully_connected_uint8 leaky_relu_int8 mul_int8 prelu_int8 quantize_int8
        relu_int8 transpose_conv_uint8""",
    ("swapped", "model.tflite"): "arithmetic",
    ("older", "model.tflite"): "lstm",
    ("legacy", "model.tflite"): "mlp unet",
    ("fixed", "model.tflite"): "gru lstm",
    ("fused", "model.tflite"): "gru long_memory",
    ("flex", "model.tflite"): "gru lstm",
    ("uint8", "model.tflite"): "mlp",
    ("floatio", "model.tflite"): "mlp",
    ("half", "model.tflite"): "mlp",
    ("dynamic", "model.tflite"): "wide",
    ("int16", "model.tflite"): "mlp",
}


def shortened(path: Path, count: int) -> bytes:
    arrays, file = np.load(path), io.BytesIO()
    if path.suffix == ".npy":
        np.save(file, arrays[:count])
    else:
        np.savez(file, **{name: array[:count] for name, array in arrays.items()})
    return file.getvalue()


def main(folder: str, archive: str) -> None:
    members = {}
    for (kind, model), names in FIXTURES.items():
        for case in (Path(folder) / f"{kind}_{name}" for name in names.split()):
            members[f"{case.name}/{model}"] = (case / model).read_bytes()
            # Ties are rare, so codes need more samples.
            count = (
                2
                if (case / "calib.npy").exists() or (case / "calib.npz").exists()
                else 6
            )
            for samples in [*case.glob("input.*"), *case.glob("expected.*")]:
                members[f"{case.name}/{samples.name}"] = shortened(samples, count)
    with zipfile.ZipFile(archive, "w") as packed:
        for name, contents in sorted(members.items()):
            packed.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main(*sys.argv[1:])
