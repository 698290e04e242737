# SPDX-License-Identifier: GPL-2.0-or-later
#
# Lets our own programs include <infiniband/uetdv.h> before it is installed.

configure_file(input: '../uetdv.h', output: 'uetdv.h', copy: true)
