# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# For .github/workflows/ of a repository with a test.sh like that of ../verbs-ring.
#
# Copy rdma-uet's action.yml to .github/actions/rdma-uet/. Run `scripts/package --only archive`
# once, put the file where runners can fetch it, and set the repository's variable
# RDMA_UET_ARCHIVE to its URL. docs/pipelines.md has the steps.
name: RDMA tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  rdma:
    # The job is not in a container, which would hide the runner's /dev/kvm.
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/rdma-uet
        with:
          archive: ${{ vars.RDMA_UET_ARCHIVE }}
          nodes: 4
          run: ./test.sh
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: rdma
          path: rdma/
