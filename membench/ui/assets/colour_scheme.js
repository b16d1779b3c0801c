// Dialogs and popovers are drawn outside the element on which Streamlit sets the colour scheme, and the theme
// can change without a rerun. So the scheme is copied to the body whenever that element's style changes.
if (!window.membenchScheme) {
  const app = document.querySelector(".stApp");
  const copy = () => (document.body.style.colorScheme = getComputedStyle(app).colorScheme);
  window.membenchScheme = new MutationObserver(copy);
  window.membenchScheme.observe(app, { attributeFilter: ["class"] });
  copy();
}
