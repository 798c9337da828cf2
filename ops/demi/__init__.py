"""Read-only views of DEMI and of its sources. Nothing in this package writes to a service."""
