import { Link, links } from "./link";
import type { Model } from "./messages";
import { Panel } from "./panel";

customElements.define("leaklint-panel", Panel);

// A live panel stands in for the picture too, which is the output after it. And Notebook 7 would
// fold an output this tall into a small scrolling box.
document.head.appendChild(document.createElement("style")).textContent = `
.jp-OutputArea-child:has(leaklint-panel[live][pictured]) + .jp-OutputArea-child { display: none; }
body[data-notebook] .jp-mod-outputsScrolled .jp-Cell-outputArea:has(leaklint-panel[live]) {
  height: auto !important; max-height: none; resize: none;
  &::after { display: none; }
}`;

/** Bring this widget's panels to life. Returns the clean-up. */
export function connect(model: Model): () => void {
  const token = model.get("token");
  const reset = () => {
    links.get(token)?.abandon();
    Panel.each(token, (panel) => panel.rest());
  };
  const refresh = () => Panel.each(token, (panel) => panel.refresh());
  links.set(token, new Link(model));
  model.on("change:revision", refresh);
  // The kernel restarted, or the connection came back. An answer tells which.
  model.on("comm_live_update", () => {
    reset();
    refresh();
  });
  refresh();
  return () => {
    reset();
    links.delete(token);
  };
}
