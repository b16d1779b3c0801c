"""Streamlit's entry point. It has a folder to itself, for two reasons.

Beside a `pages/` folder, a cold server skips the navigation on a deep link. And Streamlit puts this
folder on `sys.path`, where membench's own modules would shadow libraries.
"""

import runpy

from membench.ui.server import app_script

runpy.run_path(str(app_script()), run_name="__main__")
