"""The Streamlit app and the upload route."""
