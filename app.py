"""`streamlit run app.py`"""

from benchsuite_registry.web.main import main

main()
