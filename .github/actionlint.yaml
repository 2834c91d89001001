self-hosted-runner:
  labels: [zcrx]
