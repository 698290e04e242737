# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# For .gitlab-ci.yml of a project with a test.sh like that of ../verbs-ring.
#
# Run `scripts/package --only image` once, push the image to your registry, and set the CI/CD
# variable RDMA_UET_IMAGE to its name there. The nodes use KVM if the runner's config.toml has
# devices = ["/dev/kvm"]. docs/pipelines.md has the steps.
rdma:
  image: $RDMA_UET_IMAGE
  timeout: 20 minutes
  script:
    - rdma-uet-fabric run --nodes 4 --share . --timeout 600 --junit rdma/junit.xml --artifacts rdma -- ./test.sh
  artifacts:
    when: always
    paths:
      - rdma/
    reports:
      junit: rdma/junit.xml
