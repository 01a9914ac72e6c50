"""Hardware names, identity and peak rates."""
