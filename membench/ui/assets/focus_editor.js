export default function () {
  // The field is drawn by code that loads later than this.
  const timer = setInterval(() => {
    const field = document.querySelector(".st-key-question-editor input");
    if (!field) return;
    clearInterval(timer);
    field.focus();
    field.setSelectionRange(field.value.length, field.value.length);
  }, 30);
  return () => clearInterval(timer);
}
