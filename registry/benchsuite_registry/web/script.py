"""The script that `benchsuite app` gives to Streamlit."""

from benchsuite_registry.web.main import main

main()
