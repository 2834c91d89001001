name: ferrings doctor
description: Gate a job on what the runner's io_uring can really do, and write the job summary

inputs:
  require-ready:
    description: Require that the transport works
    default: 'true'
  require-zcrx:
    description: Require that zero-copy receive is ready too
    default: 'false'
  require:
    description: Features or findings that must pass, separated by commas or line ends
    default: ''
  fail-on:
    description: Fail on any finding this bad, warn or fail
    default: ''
  policy:
    description: A policy file
    default: ''
  advisories:
    description: An advisory file, added to the built-in advisories
    default: ''
  interface:
    description: The interface for zero-copy receive
    default: ''
  rx-queue:
    description: Its receive queue
    default: ''
  report:
    description: Where to save the JSON report
    default: ferrings-report.json
  binary:
    description: The ferrings binary. By default the one on the PATH, or else one is built
    default: ''

outputs:
  verdict:
    description: The report's verdict
    value: ${{ steps.doctor.outputs.verdict }}
  report:
    description: The path of the JSON report
    value: ${{ steps.doctor.outputs.report }}

runs:
  using: composite
  steps:
    - id: doctor
      shell: bash
      # Inputs reach the script through the environment, so the shell never interprets them.
      run: '"$GITHUB_ACTION_PATH/run"'
      env:
        INPUT_REQUIRE_READY: ${{ inputs.require-ready }}
        INPUT_REQUIRE_ZCRX: ${{ inputs.require-zcrx }}
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_ADVISORIES: ${{ inputs.advisories }}
        INPUT_INTERFACE: ${{ inputs.interface }}
        INPUT_RX_QUEUE: ${{ inputs.rx-queue }}
        INPUT_REPORT: ${{ inputs.report }}
        INPUT_BINARY: ${{ inputs.binary }}
