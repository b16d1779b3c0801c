// Makes one click one step in the browser's history. Streamlit adds a step for each change of the URL, so
// Back would land on a half-changed address: the old page with the new page's parameters.
if (!window.membenchHistory) {
  window.membenchHistory = true;
  const push = history.pushState.bind(history);
  let acted = false;
  for (const kind of ["pointerdown", "click", "keydown"]) addEventListener(kind, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false), true);
  history.pushState = (...entry) => {
    acted ? push(...entry) : history.replaceState(...entry);
    acted = false;
  };
}
