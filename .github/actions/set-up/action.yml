name: Set up
description: What the scripts in ci/ expect to find in a Debian 12 container. They install the rest

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version: 20
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - shell: bash
      # The checkout belongs to the runner's user, and the container runs as root.
      run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
