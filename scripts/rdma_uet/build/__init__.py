# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetches and builds QEMU, the guest and our own code in a cache outside the checkout."""
