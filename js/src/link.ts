import type { Message, Model, Reply, Request } from "./messages";

/** The widgets in this page, by token. */
export const links = new Map<string, Link>();

/** Requests to the kernel, as promises. */
export class Link {
  // Replies reach every browser tab that shows the notebook.
  readonly #tab = Math.random().toString(36).slice(2);
  readonly #waiting = new Map<string, (reply: Reply) => void>();
  #sent = 0;

  constructor(readonly model: Model) {
    model.on("msg:custom", (message: Message) => {
      if (message.type !== "reply") return;
      this.#waiting.get(message.id)?.(message);
      this.#waiting.delete(message.id);
    });
  }

  ask(request: Request): Promise<Reply> {
    const id = `${this.#tab}-${this.#sent++}`;
    return new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      try {
        this.model.send({ ...request, id });
      } catch {
        resolve({ error: "The kernel is gone. Run the notebook again for a live panel." });
      }
    });
  }

  /** Stop waiting for a kernel that will not answer. */
  abandon(): void {
    for (const resolve of this.#waiting.values()) resolve({});
    this.#waiting.clear();
  }
}
