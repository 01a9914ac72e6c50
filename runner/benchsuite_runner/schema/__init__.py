"""The bundle and fingerprint models."""
