# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# For .github/workflows/ of a repository with a test.sh like that of ../verbs-ring.
#
# Run `scripts/package --only host` once, put the two files of dist/host/ where runners can fetch
# them, and set the repository's variable RDMA_UET_URL to that place.
# docs/pipelines.md has the steps.
name: RDMA tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  rdma:
    runs-on: ubuntu-latest
    container: debian:13
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - name: Install rdma-uet
        env:
          RDMA_UET_URL: ${{ vars.RDMA_UET_URL }}
        run: |
          apt-get update
          apt-get install --yes ca-certificates curl
          curl --fail --location --output-dir /tmp --remote-name "$RDMA_UET_URL/{rdma-uet,rdma-uet-image}_0.1.0_amd64.deb"
          apt-get install --yes /tmp/rdma-uet*.deb
      - name: Test on four nodes
        run: rdma-uet-fabric run --nodes 4 --share . --timeout 600 --junit rdma/junit.xml --artifacts rdma -- ./test.sh
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: rdma
          path: rdma/
