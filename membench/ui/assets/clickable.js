export default function ({ data, parentElement, setTriggerValue }) {
  let root = parentElement.querySelector(".mb-clickable");
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"));
    root.className = "mb-clickable";
  }
  if (root.drawn !== data.html) {
    const focused = root.contains(document.activeElement) && document.activeElement.dataset.action;
    root.innerHTML = root.drawn = data.html; // Every value in it was escaped by the template engine.
    [...root.querySelectorAll("[data-action]")].find((each) => each.dataset.action === focused)?.focus();
  }
  root.onclick = (event) => {
    const button = event.target.closest("[data-action]");
    if (button) return setTriggerValue("click", { action: button.dataset.action });
    const link = event.target.closest("a[href^='?']") ?? event.target.closest("tr")?.querySelector("a[href^='?']");
    const selecting = !window.getSelection().isCollapsed && !event.target.closest("a");
    if (!link || selecting || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setTriggerValue("click", { query: link.search.slice(1) });
    root.closest("[data-testid='stMain']")?.scrollTo({ top: 0 });
  };
}
