# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# A GitHub Action. It needs no other file of the project. docs/pipelines.md describes it.
# Inputs reach the steps only through the environment, so that no shell takes them for code.
name: rdma-uet
description: Run a command on VMs that are joined by emulated RDMA cards

inputs:
  archive:
    description: The URL or path of the archive that `scripts/package --only archive` makes
    required: true
  sha256:
    description: The checksum that the archive must have
    default: ''
  run:
    description: Bash commands for every node. Without them, rdma-uet is only put on the PATH
    default: ''
  nodes:
    description: The number of nodes
    default: '2'
  nic:
    description: The card, rdma-uet or connectx3
    default: rdma-uet
  share:
    description: The folder that the nodes share and start in
    default: .
  timeout:
    description: The time limit in seconds
    default: '600'
  reports:
    description: The folder for junit.xml and, if the run fails, each node's logs and frames
    default: rdma
  options:
    description: More options for `rdma-uet-fabric run`, one on each line, as in --packages=qperf
    default: ''

runs:
  using: composite
  steps:
    - name: Install rdma-uet
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        fail() { echo "::error::rdma-uet: $1"; exit 1; }
        [ "$(uname -sm)" = 'Linux x86_64' ] || fail 'the runner must be x86-64 Linux'
        # A value that was pasted into a variable may end in a line break.
        read -r archive <<<"${ARCHIVE//$'\r'/}"
        read -r sum _ <<<"${SHA256//$'\r'/}"
        [ -n "$archive" ] || fail 'the input "archive" is empty: give the URL or path of the archive'
        folder=$(mktemp -d "$RUNNER_TEMP/rdma-uet.XXXXXX")
        if [[ $archive == *://* ]]; then
          curl --fail --silent --show-error --location --globoff --retry 3 --connect-timeout 30 \
            --speed-limit 1 --speed-time 60 --output "$folder/download" --url "$archive" ||
            fail 'cannot download the archive: check the input "archive"'
          archive=$folder/download
        fi
        [ -f "$archive" ] || fail 'the input "archive" is neither a URL nor a file'
        if [ -n "$sum" ] && [ "$(sha256sum <"$archive")" != "${sum,,}  -" ]; then
          fail 'the archive does not have the checksum in the input "sha256"'
        fi
        if ! tar -xzf - --strip-components=1 -C "$folder" <"$archive" ||
          [ ! -x "$folder/bin/rdma-uet-fabric" ]; then
          fail 'this is not a whole archive from "scripts/package --only archive"'
        fi
        rm -f "$folder/download"
        echo "$folder/bin" >>"$GITHUB_PATH"

    # GitHub's runners have /dev/kvm, but their user is not in its group.
    - name: Allow KVM
      shell: bash
      run: |
        if [ ! -e /dev/kvm ]; then
          echo '::notice::rdma-uet: the job has no /dev/kvm, so the CPUs will be emulated'
        elif [ ! -w /dev/kvm ] && ! sudo -n setfacl -m "user:$(id -u):rw" /dev/kvm; then
          echo '::notice::rdma-uet: the job may not open /dev/kvm, so the CPUs will be emulated'
        fi

    - name: Run on the nodes
      if: inputs.run != ''
      shell: bash
      env:
        RUN: ${{ inputs.run }}
        NODES: ${{ inputs.nodes }}
        NIC: ${{ inputs.nic }}
        SHARE: ${{ inputs.share }}
        TIMEOUT: ${{ inputs.timeout }}
        REPORTS: ${{ inputs.reports }}
        OPTIONS: ${{ inputs.options }}
      run: |
        options=("--nodes=$NODES" "--nic=$NIC" "--share=$SHARE" "--timeout=$TIMEOUT")
        options+=("--junit=$REPORTS/junit.xml" "--artifacts=$REPORTS")
        while read -r line; do
          # "--memory 2048" is taken as "--memory=2048".
          if [[ $line =~ ^(--[a-z-]+)[[:blank:]]+(.*) ]]; then
            line=${BASH_REMATCH[1]}=${BASH_REMATCH[2]}
          fi
          case $line in
            '') ;;
            --?*) options+=("$line") ;;
            *) echo '::error::rdma-uet: each line of the input "options" must be one --option'; exit 2 ;;
          esac
        done <<<"${OPTIONS//$'\r'/}"
        rdma-uet-fabric run "${options[@]}" -- bash -e -o pipefail -c "$RUN"
