"""The dashboard. The server imports this file once, and then runs it as a script for every page view."""

import streamlit as st
from starlette.middleware import Middleware

from membench.ui.navigation import SECTIONS, script_of
from membench.ui.own_origin import OwnOriginOnly
from membench.ui.server import page_script

if __name__ == "__main__":
    # No icons: the browser would fetch the current page's from Google's servers, to use as the favicon.
    pages = {
        section: [st.Page(script_of(title), title=title, default=title == "Launch") for title in titles]
        for section, titles in SECTIONS.items()
    }
    st.navigation(pages, position="top").run()
else:
    app = st.App(page_script(), middleware=[Middleware(OwnOriginOnly)])
