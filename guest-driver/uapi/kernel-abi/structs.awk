# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# Turns each `struct NAME {...};` of a uverbs header into a macro _STRUCT_NAME for an anonymous
# struct with the same members, which is how DECLARE_DRV_CMD embeds it in a command.

/^(struct|union)[ \t]+[a-z0-9_]+[ \t]+[{]/ {
    print "#define _STRUCT_" $2, $1, "{ \\"
    inside = 1
    next
}

inside && /^}/ {
    sub(/;.*/, "")
    print $0 "\n"
    inside = 0
}

inside {
    print $0, "\\"
}
