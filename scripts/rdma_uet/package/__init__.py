# SPDX-License-Identifier: GPL-2.0-or-later
"""The product as it is installed: files under a prefix, and packages, an archive and an image."""
