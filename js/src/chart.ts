import { logger, parse, View as VegaView } from "vega";
import { compile, type TopLevelSpec } from "vega-lite";

/** One chart's place in the panel. It is drawn again only when its spec or its width changes. */
export class Chart {
  #drawn = "";
  #view?: VegaView;

  constructor(
    readonly element: HTMLElement,
    readonly onFold: (fold: number) => void,
  ) {}

  draw(spec: TopLevelSpec, config: object): void {
    const width = this.element.clientWidth;
    const sized = {
      ...spec,
      width,
      autosize: { type: "fit-x", contains: "padding" },
      config: { ...config, style: { caption: { limit: width - 8 } } },
    };
    const key = JSON.stringify(sized);
    if (width === 0 || key === this.#drawn) return;
    this.#drawn = key;
    this.close();
    // Silent, or Vega-Lite warns of every chart that it cannot fit a height it was not asked to.
    const compiled = compile(sized as TopLevelSpec, { logger: logger() });
    this.#view = new VegaView(parse(compiled.spec), {
      renderer: "svg",
      container: this.element,
      hover: true,
    });
    this.#view.addEventListener("click", (_, item) => {
      if (item?.datum?.fold) this.onFold(item.datum.fold);
    });
    this.#view.runAsync();
  }

  close(): void {
    this.#view?.finalize();
  }
}
