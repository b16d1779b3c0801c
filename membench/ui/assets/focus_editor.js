export default function () {
  // The field is drawn by code that loads later than this.
  const timer = setInterval(() => {
    const field = document.querySelector(".st-key-question-editor input");
    if (!field) return;
    clearInterval(timer);
    field.focus();
    field.setSelectionRange(field.value.length, field.value.length);
  }, 30);
  // Leaving the field sends its text, which must come before the click.
  const saveOnEnter = (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches(".st-key-question-editor input")) return;
    event.target.blur();
    setTimeout(() => document.querySelector(".st-key-save-edit button")?.click());
  };
  window.addEventListener("keydown", saveOnEnter, true);
  return () => {
    clearInterval(timer);
    window.removeEventListener("keydown", saveOnEnter, true);
  };
}
