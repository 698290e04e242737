# SPDX-License-Identifier: GPL-2.0-or-later
#
# The Ultra Ethernet tools. They use only the installed interface of libuetdv.

tool_dependencies = [uetdv, dependency('threads')]
tool_helpers = static_library('uet-tools', 'bench.c', 'endpoint.c', 'job-server.c', 'transfer.c',
                              'util.c', include_directories: shared_with_kernel,
                              dependencies: tool_dependencies)

foreach name : ['uet-job', 'uet_bw', 'uet_pingpong']
  executable(name, name + '.c', link_with: tool_helpers, dependencies: tool_dependencies,
             install: true)
  install_man('man' / name + '.1')
endforeach
