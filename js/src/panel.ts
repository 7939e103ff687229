import morphdom from "morphdom";
import { Chart } from "./chart";
import { links } from "./link";
import type { Choice, Reply, Request, View } from "./messages";
import { insertBelow } from "./notebook";

const PATIENCE_MS = 1500;
const NOTICE_MS = 8000;
const BUSY = "Waiting for the kernel…";

/**
 * `<leaklint-panel link="token">`. Its children are the saved caption. Once the kernel has answered,
 * a shadow tree shows the live view in their place. The kernel writes that view's HTML.
 */
export class Panel extends HTMLElement {
  static readonly #attached = new Set<Panel>();

  static each(token: string, act: (panel: Panel) => void): void {
    for (const panel of Panel.#attached) if (panel.getAttribute("link") === token) act(panel);
  }

  readonly #root = this.attachShadow({ mode: "open" });
  readonly #body = document.createElement("div");
  readonly #status = document.createElement("div");
  readonly #charts = new Map<HTMLElement, Chart>();
  readonly #resizes = new ResizeObserver(() => requestAnimationFrame(() => this.#drawCharts()));
  #choice: Choice = {};
  #view?: View;
  #asking = false;
  #stale = false;
  #fading?: number;

  constructor() {
    super();
    this.#root.append(document.createElement("slot"));
    this.#status.className = "status";
    this.#status.role = "status";
    this.#root.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement) this.#pressed(target);
    });
    this.#root.addEventListener("change", ({ target }) => {
      if (target instanceof HTMLSelectElement) this.#selected(target);
    });
  }

  connectedCallback(): void {
    Panel.#attached.add(this);
    this.#resizes.observe(this);
    this.refresh();
  }

  disconnectedCallback(): void {
    Panel.#attached.delete(this);
    this.#resizes.disconnect();
  }

  /** Ask for the current view. Changes that arrive meanwhile share one further request. */
  async refresh(): Promise<void> {
    this.#stale = true;
    if (this.#asking) return;
    this.#asking = true;
    while (this.#stale) {
      this.#stale = false;
      const choice = this.#choice;
      const { view } = await this.#ask({ type: "view", choice });
      if (view && choice === this.#choice) this.#show(view);
    }
    this.#asking = false;
  }

  /** Go back to the caption and the picture. */
  rest(): void {
    this.removeAttribute("live");
    this.#root.replaceChildren(document.createElement("slot"));
  }

  get #link() {
    return links.get(this.getAttribute("link") ?? "");
  }

  async #ask(request: Request): Promise<Reply> {
    const slow = setTimeout(() => this.#status.replaceChildren(BUSY), PATIENCE_MS);
    const reply = (await this.#link?.ask(request)) ?? {};
    clearTimeout(slow);
    if (this.#status.textContent === BUSY) this.#status.replaceChildren();
    if (reply.error) this.#say(reply.error);
    return reply;
  }

  #show(view: View): void {
    this.#view = view;
    if (!this.hasAttribute("live")) {
      this.toggleAttribute("live", true);
      // Or Jupyter would take Enter and the arrow keys for its own commands.
      this.toggleAttribute("data-lm-suppress-shortcuts", true);
      this.#root.replaceChildren(this.#body, this.#status);
    }
    // Patching, not replacing, keeps the keyboard's focus and what the reader has unfolded.
    morphdom(this.#body, `<div>${view.html}</div>`, {
      onBeforeElUpdated(from, to) {
        if (from instanceof HTMLDetailsElement) to.toggleAttribute("open", from.open);
        return true;
      },
      onBeforeElChildrenUpdated: (from) => !from.dataset.chart,
    });
    this.#drawCharts();
  }

  #drawCharts(): void {
    for (const [element, chart] of this.#charts) {
      if (this.#body.contains(element)) continue;
      chart.close();
      this.#charts.delete(element);
    }
    for (const element of this.#body.querySelectorAll<HTMLElement>("[data-chart]")) {
      const chart = this.#charts.get(element) ?? new Chart(element, (n) => this.#toggle("fold", n));
      this.#charts.set(element, chart);
      const spec = this.#view?.specs[element.dataset.chart ?? ""];
      if (spec && this.#view) chart.draw(spec, this.#view.config);
    }
  }

  #pressed(button: HTMLButtonElement): void {
    const { dataset, value } = this.#used(button);
    if (dataset.choose) this.#toggle(dataset.choose as keyof Choice, Number(value));
    else if (dataset.action === "everything") this.#choose({});
    else if (dataset.action === "measure") this.#ask({ type: "measure" });
    else if (dataset.action === "fix") this.#fix(Number(value));
  }

  async #selected(menu: HTMLSelectElement): Promise<void> {
    const { dataset, value } = this.#used(menu);
    if (dataset.declare) {
      await this.#ask({ type: "declare", keywords: { [dataset.declare]: value } });
      this.refresh(); // also when it was refused, to put the menu back
    } else if (dataset.choose) {
      const chosen = value ? Number(value) : undefined;
      this.#choose({ ...this.#choice, fold: undefined, [dataset.choose]: chosen });
    }
  }

  /** The panel is taller than the screen, so what it has to say appears under the control. */
  #used<Control extends HTMLElement>(control: Control): Control {
    const top = control.getBoundingClientRect().bottom - this.getBoundingClientRect().top;
    this.#status.style.top = `${top}px`;
    this.#status.replaceChildren();
    return control;
  }

  #toggle(what: keyof Choice, number: number): void {
    this.#choose({ ...this.#choice, [what]: this.#choice[what] === number ? undefined : number });
  }

  #choose(choice: Choice): void {
    this.#choice = choice;
    this.refresh();
  }

  async #fix(number: number): Promise<void> {
    const { code } = await this.#ask({ type: "fix", number });
    if (code === undefined || !this.#link) return;
    if (insertBelow(this, code, this.#link.model)) {
      this.#say(`The fix for finding ${number} is in a new cell below. It has not been run.`);
      requestAnimationFrame(() => this.scrollIntoView({ block: "end", behavior: "smooth" }));
      return;
    }
    const listing = document.createElement("pre");
    listing.textContent = code;
    clearTimeout(this.#fading);
    this.#status.replaceChildren("Copy this into a new cell:", listing);
  }

  #say(words: string): void {
    this.#status.replaceChildren(words);
    clearTimeout(this.#fading);
    this.#fading = setTimeout(() => this.#status.replaceChildren(), NOTICE_MS);
  }
}
