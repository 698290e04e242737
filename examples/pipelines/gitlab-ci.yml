# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# For .gitlab-ci.yml of a project with a test.sh like that of ../verbs-ring.
#
# Run `scripts/package --only host` once, put the two files of dist/host/ where runners can fetch
# them, and set the CI/CD variable RDMA_UET_URL to that place.
# docs/pipelines.md has the steps.
rdma:
  image: debian:13
  timeout: 20 minutes
  before_script:
    - apt-get update
    - apt-get install --yes ca-certificates curl
    - curl --fail --location --output-dir /tmp --remote-name "$RDMA_UET_URL/{rdma-uet,rdma-uet-image}_0.1.0_amd64.deb"
    - apt-get install --yes /tmp/rdma-uet*.deb
  script:
    - rdma-uet-fabric run --nodes 4 --share . --timeout 600 --junit rdma/junit.xml --artifacts rdma -- ./test.sh
  artifacts:
    when: always
    paths:
      - rdma/
    reports:
      junit: rdma/junit.xml
