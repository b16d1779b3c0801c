const CLICKS_REPORTED = 20;

export default function ({ data, parentElement, setStateValue }) {
  let root = parentElement.querySelector(".mb-clickable");
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"));
    root.className = "mb-clickable";
  }
  const draw = () => {
    if (root.drawn === root.wanted) return;
    // Replacing a button while it is pressed would swallow the click.
    if (root.querySelector(":is(a, button):active")) return setTimeout(draw, 50);
    const focused = root.contains(document.activeElement) && document.activeElement.dataset.action;
    root.innerHTML = root.drawn = root.wanted; // Every value in it was escaped by the template engine.
    [...root.querySelectorAll("[data-action]")].find((each) => each.dataset.action === focused)?.focus();
  };
  root.wanted = data.html;
  draw();
  const report = (target) => {
    const click = { ...target, session: data.session, id: Math.random().toString(36) };
    root.clicks = [...(root.clicks ?? []), click].slice(-CLICKS_REPORTED);
    setStateValue("clicks", root.clicks);
  };
  root.onclick = (event) => {
    const button = event.target.closest("[data-action]");
    if (button) return report({ action: button.dataset.action });
    const link = event.target.closest("a[href^='?']") ?? event.target.closest("tr")?.querySelector("a[href^='?']");
    const selecting = !window.getSelection().isCollapsed && !event.target.closest("a");
    if (!link || selecting || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    report({ query: link.search.slice(1) });
    root.closest("[data-testid='stMain']")?.scrollTo({ top: 0 });
  };
}
