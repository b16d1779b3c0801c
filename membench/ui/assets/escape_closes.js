// Lets Escape close a dialog after a download. A download button is disabled while its file is made, which
// moves the focus out of the dialog, and the dialog hears only the keys that are pressed inside it.
if (!window.membenchEscape) {
  window.membenchEscape = true;
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && event.target === document.body) {
      document.querySelector('[role="dialog"] button[aria-label="Close"]')?.click();
    }
  });
}
