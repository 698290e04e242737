# SPDX-License-Identifier: GPL-2.0-or-later
"""Set-up, launcher, test runner and benchmark behind the commands in scripts/."""

import sys

# This comes first, since an older Python or another kernel cannot even import the rest.
if sys.hexversion < 0x030B0000 or sys.platform != "linux":
    sys.exit(
        "rdma-uet: the source needs Linux and Python 3.11 or later:"
        " use the archive or the OCI image (docs/installing.md)"
    )
