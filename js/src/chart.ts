import { parse, View as VegaView } from "vega";
import { compile, type TopLevelSpec } from "vega-lite";
import type { View } from "./messages";

const NARROW = 380;

/** One chart's place in the panel. It is drawn again only when its spec or its width changes. */
export class Chart {
  #drawn = "";
  #view?: VegaView;

  constructor(
    readonly element: HTMLElement,
    readonly onFold: (fold: number) => void,
  ) {}

  draw(spec: object, config: View["config"]): void {
    const width = this.element.clientWidth;
    const sized = {
      ...spec,
      width,
      autosize: { type: "fit-x", contains: "padding" },
      config: {
        ...config,
        text: { ...config.text, limit: width - 8 },
        legend: { ...config.legend, columns: width < NARROW ? 3 : 0 },
      },
    };
    const key = JSON.stringify(sized);
    if (width === 0 || key === this.#drawn) return;
    this.#drawn = key;
    this.close();
    this.#view = new VegaView(parse(compile(sized as TopLevelSpec).spec), {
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
