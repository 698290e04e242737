# SPDX-License-Identifier: GPL-2.0-or-later
"""Looking inside a card, over QMP."""
