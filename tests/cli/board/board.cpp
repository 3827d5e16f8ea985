// A board: its serial adapter is standard input and output, and all else reaches the FPGA by its pins.
// The arguments are the clocks in a bit, as the adapter times it, and the level of a button at rest.

#include <poll.h>
#include <unistd.h>

#include <cstdlib>

#include "Vboard.h"

template <class Chip>
void rest_button(Chip& chip, int level) {
    if constexpr (requires { chip.button; }) chip.button = level;
}

int main(int, char** arguments) {
    const double bit = atof(arguments[1]);
    // After this long without a bit on either line, wait for the host and leave it the processor.
    const long quiet = 200000;
    Verilated::randReset(2);
    Vboard chip;
    rest_button(chip, atoi(arguments[2]));
    chip.rx = 1;

    long sending = -1, hearing = -1, last_bit = 0;
    unsigned char sent = 0, heard = 0;
    int place = 0;
    for (long cycle = 0;; cycle++) {
        // The FPGA has left its power-on reset before a host can open the port.
        if (sending < 0 && cycle > 2000 && (cycle == last_bit + 1 || cycle % 64 == 0)) {
            pollfd host{0, POLLIN, 0};
            if (poll(&host, 1, cycle - last_bit > quiet ? -1 : 0) > 0) {
                if (read(0, &sent, 1) != 1) return 0;
                sending = cycle;
            }
        }
        if (sending >= 0) {
            const int now = (cycle - sending) / bit;
            chip.rx = ((sent << 1 | 0xe00) >> now) & 1;
            last_bit = cycle;
            if (now == 10) sending = -1;
        }

        chip.clock = 0;
        chip.eval();
        chip.clock = 1;
        chip.eval();

        if (hearing < 0 && !chip.tx) hearing = cycle, place = 1;
        if (hearing >= 0 && cycle - hearing >= (place + 0.5) * bit) {
            if (place < 9) heard = heard >> 1 | chip.tx << 7;
            if (place++ == 9) {
                if (chip.tx && write(1, &heard, 1) != 1) return 0;
                hearing = -1;
                last_bit = cycle;
            }
        }
    }
}
