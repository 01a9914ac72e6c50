"""Every machine on one scale of training speed. docs/scale.md describes the method."""
