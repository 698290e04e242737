# SPDX-License-Identifier: GPL-2.0-or-later
"""The device for a QEMU tree of the user's own."""
