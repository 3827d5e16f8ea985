/* Checks the header against the files that packing.rs writes. */
#include "model_driver.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum { MOST_ELEMENTS = 64 };

static void read_values(FILE *file, const struct model_tensor *tensor, double *values) {
    assert(tensor->elements <= MOST_ELEMENTS);
    assert(fread(values, sizeof *values, tensor->elements, file) == tensor->elements);
}

int main(void) {
    FILE *input_values = fopen("input.f64", "rb"), *input_frames = fopen("input.bin", "rb");
    FILE *output_values = fopen("output.f64", "rb"), *output_frames = fopen("output.bin", "rb");
    /* Each frame is packed over the one before. */
    uint8_t packed[MODEL_INPUT_BYTES] = {0}, input[MODEL_INPUT_BYTES], output[MODEL_OUTPUT_BYTES];
    double values[MOST_ELEMENTS], found[MOST_ELEMENTS];
    uint32_t registers[MODEL_REG_CYCLES / 4 + 1] = {MODEL_DESIGN_HASH};
    int frames = 0;

    for (; fread(input, sizeof input, 1, input_frames); frames++) {
        for (int n = 0; n < MODEL_INPUTS; n++) {
            read_values(input_values, &model_inputs[n], values);
            assert(model_pack(&model_inputs[n], values, packed) == 0);
        }
        assert(memcmp(packed, input, sizeof input) == 0);

        assert(fread(output, sizeof output, 1, output_frames));
        for (int n = 0; n < MODEL_OUTPUTS; n++) {
            read_values(output_values, &model_outputs[n], values);
            model_unpack(&model_outputs[n], output, found);
            assert(memcmp(found, values, model_outputs[n].elements * sizeof *found) == 0);
        }
    }
    values[1] = NAN;
    assert(model_pack(&model_inputs[0], values, packed) == -1);

    model_write((uintptr_t)registers, MODEL_REG_BATCH, 7);
    assert(registers[MODEL_REG_BATCH / 4] == 7);
    for (int n = 0; n < MODEL_INPUTS; n++) puts(model_inputs[n].name);
    unsigned long hash = model_read((uintptr_t)registers, MODEL_REG_HASH);
    printf("%d frames of %08lx\n", frames, hash);
    return 0;
}
