"""Draws the uploader and the path field, and keeps the form's data in step with what they show."""

from dataclasses import dataclass
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from membench.errors import InputError
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.launch.form import RunForm
from membench.ui.uploads import named, save_upload


@dataclass
class _Uploader:
    generation: int = 0
    file_id: str | None = None  # The file that it was last seen to hold...
    path: str | None = None  # ...and where that was saved.


def choose_own_data(form: RunForm) -> None:
    uploading, typing = st.columns(2)
    with uploading:
        _upload(form)
    data = form["data"] or ""
    uploaded = named(data) != data
    if uploaded and not Path(data).exists():
        form.use_data(None, f"Your upload {named(data)} has been removed. Upload it again to use it.")
        st.rerun()

    def take_path(text: str) -> None:
        form.use_data(text.strip().strip('"') or None)  # Windows copies a path with quotes.

    typing.text_input(
        "Or give a path, or hf:owner/name", **bound("form:data", "" if uploaded else data, take_path)
    )
    if uploaded:
        with st.container(horizontal=True, vertical_alignment="center"):
            plain.caption(f"Using your upload {named(data)}.")
            st.button("Stop using it", type="tertiary", on_click=take_path, args=("",))


def _upload(form: RunForm) -> None:
    uploader: _Uploader = st.session_state.setdefault("uploader", _Uploader())
    if uploader.file_id and form["data"] != uploader.path:  # Other data was chosen, so empty the uploader.
        uploader = st.session_state["uploader"] = _Uploader(uploader.generation + 1)
    key = f"upload:{form['benchmark']}:{uploader.generation}"
    if key not in st.session_state:  # Another page emptied the uploader, and the form keeps its file.
        uploader.file_id = None

    def take() -> None:
        held = st.session_state.get(key)
        file = held if isinstance(held, UploadedFile) else None
        if (file_id := file.file_id if file else None) == uploader.file_id:
            return
        try:
            form.use_data(str(save_upload(file.name, file.getvalue())) if file else None)
        except InputError as error:
            form.use_data(None, str(error))
        uploader.path, uploader.file_id = form["data"], file_id

    # The callback saves the file before a Start that arrives with it. A newer rerun can interrupt the
    # callback, so the file is looked for again below.
    st.file_uploader("Upload a file", key=key, on_change=take)
    drawn_with = form["data"]
    take()
    if form["data"] != drawn_with:
        st.rerun()
