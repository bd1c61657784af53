"""The Bisector service: projects as logs in a store, served over gRPC."""
