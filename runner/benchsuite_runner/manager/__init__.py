"""Plans a run, starts its workers one at a time, and keeps what they measure."""
