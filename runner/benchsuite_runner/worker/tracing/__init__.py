"""Records where a script's time goes, from inside its own process. It draws no conclusion."""
