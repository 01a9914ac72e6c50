"""Pure functions that the command line and the app share."""
