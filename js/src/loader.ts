/**
 * The widget's own module. It may be saved in the notebook, so it only fetches the runtime, which
 * holds Vega, from the kernel, and only once for each page.
 */
import type { Message, Model } from "./messages";

type Runtime = typeof import("./runtime");
const page = globalThis as { leaklintRuntime?: Promise<Runtime> };

function runtime(model: Model): Promise<Runtime> {
  return (
    page.leaklintRuntime ??
    new Promise((resolve) => {
      model.on("msg:custom", (message: Message, [source]) => {
        if (message.type !== "runtime") return;
        const module = new Blob([source as BlobPart], { type: "text/javascript" });
        page.leaklintRuntime ??= import(URL.createObjectURL(module));
        resolve(page.leaklintRuntime);
      });
      model.send({ type: "runtime" });
    })
  );
}

export default {
  // Not awaited: a busy kernel answers late, and anywidget gives up on a slow start.
  initialize({ model }: { model: Model }) {
    const connected = runtime(model).then(({ connect }) => connect(model));
    return async () => (await connected)();
  },
  render({ model, el }: { model: Model; el: HTMLElement }) {
    const panel = document.createElement("leaklint-panel");
    panel.setAttribute("link", model.get("token"));
    panel.textContent =
      "leaklint: this view needs a running kernel. %leaklint shows one that lasts.";
    el.append(panel);
  },
};
