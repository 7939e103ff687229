import type { Model } from "./messages";

interface Notebook {
  cells: unknown[];
  insertCell(index: number, cell: { cell_type: "code"; source: string }): void;
}

/**
 * Put `source` in a new cell below the one that holds `output`, and do not run it.
 *
 * The kernel can add a cell only in reply to a cell's execution, so this goes through the document
 * that the widget manager of JupyterLab and Notebook 7 belongs to. Returns false in other front ends.
 */
export function insertBelow(output: Element, source: string, model: Model): boolean {
  const manager = model.widget_manager as { context?: { model?: { sharedModel?: Notebook } } };
  const notebook = manager?.context?.model?.sharedModel;
  if (!notebook?.insertCell) return false;
  const index = output.closest<HTMLElement>(".jp-Cell")?.dataset.windowedListIndex;
  const below = index ? Number(index) + 1 : notebook.cells.length;
  notebook.insertCell(below, { cell_type: "code", source });
  return true;
}
