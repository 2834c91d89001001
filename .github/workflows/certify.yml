# Certifies the runner's own NIC against a second machine that runs `ferrings peer`.
# docs/certification.md says what the runner needs.
name: Certify

on:
  workflow_dispatch:
    inputs:
      interface:
        description: The interface to certify
        required: true
        type: string
      rx-queue:
        description: The queue to bind (empty for the default)
        type: string
      peer:
        description: HOST:PORT of `ferrings peer`
        required: true
        type: string
      profile:
        description: What to certify
        type: choice
        options: [zcrx, default]
        default: zcrx
      setup:
        description: Set the NIC up for the run, and revert it afterwards (zcrx only)
        type: boolean
        default: true

permissions:
  contents: read

# One run at a time on a NIC, and none is cut off in the middle of its set-up.
concurrency:
  group: certify-${{ inputs.interface }}
  cancel-in-progress: false

jobs:
  certify:
    runs-on: [self-hosted, linux, zcrx]
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build
        run: |
          cmake --preset default -DFERRINGS_TESTS=OFF -DFERRINGS_ADDON=OFF
          cmake --build --preset default --target ferrings_cli

      - name: Certify
        # Inputs reach the shell only as variables, so none can become a command.
        env:
          FERRINGS_PEER_TOKEN: ${{ secrets.FERRINGS_PEER_TOKEN }}
          INTERFACE: ${{ inputs.interface }}
          RX_QUEUE: ${{ inputs.rx-queue }}
          PEER: ${{ inputs.peer }}
          PROFILE: ${{ inputs.profile }}
          SETUP: ${{ inputs.setup }}
        run: |
          # Made here, so that the runner's user can clean it up.
          mkdir certification
          command=(build/ferrings certify --interface="$INTERFACE" --peer="$PEER"
            --profile="$PROFILE" --report-dir=certification)
          if [[ $PROFILE == zcrx ]]; then
            command+=(--setup="$SETUP" ${RX_QUEUE:+--rx-queue="$RX_QUEUE"})
          fi
          ((EUID == 0)) || command=(sudo --non-interactive --preserve-env=FERRINGS_PEER_TOKEN "${command[@]}")
          # With exec, cancelling the job reaches ferrings, which then reverts the NIC.
          exec "${command[@]}"
        shell: bash

      - name: Summarise
        if: always() && hashFiles('certification/certificate.md') != ''
        run: cat certification/certificate.md >>"$GITHUB_STEP_SUMMARY"

      - name: Upload the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: certification
          path: certification
          if-no-files-found: error
