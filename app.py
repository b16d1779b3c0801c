"""The dashboard's navigation."""

import streamlit as st

from membench.ui.navigation import PAGES, UNLISTED, script_of

# No icons: the browser would fetch the current page's from Google's servers, to use as the favicon.
pages = [
    st.Page(
        script_of(title),
        title=title,
        default=title == "Launch",
        visibility="hidden" if title in UNLISTED else "visible",
    )
    for title in PAGES
]
st.navigation(pages, position="top").run()
