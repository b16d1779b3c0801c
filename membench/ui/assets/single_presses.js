export default function () {
  const stop = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  const held = (event) => event.repeat && stop(event);
  const doubled = (event) => event.detail > 1 && event.target.closest("button") && stop(event);
  window.addEventListener("keydown", held, true);
  window.addEventListener("click", doubled, true);
  return () => {
    window.removeEventListener("keydown", held, true);
    window.removeEventListener("click", doubled, true);
  };
}
