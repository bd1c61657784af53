apiVersion: v2
name: bisector
description: Active learning as a stateless gRPC service
type: application
version: 0.1.0
appVersion: 0.1.0
# The first release in which gRPC probes are stable.
kubeVersion: ">=1.27.0-0"
