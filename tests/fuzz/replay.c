/* SPDX-License-Identifier: GPL-2.0-or-later */
/* In place of libFuzzer, for any compiler: plays the files that are named */
#include "qemu/osdep.h"
#include "target.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *data = NULL;
        size_t size;

        if (argv[i][0] == '-') {
            continue;
        }
        if (!g_file_get_contents(argv[i], &data, &size, &error)) {
            fprintf(stderr, "%s\n", error->message);
            return 1;
        }
        LLVMFuzzerTestOneInput((uint8_t *)data, size);
    }
    return 0;
}
