"""The Streamlit dashboard, for launching runs and reading their results."""
