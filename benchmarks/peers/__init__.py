"""The systems that Crewline is compared with, each behind the same gRPC front."""
