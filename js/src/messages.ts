/** What passes between the page and leaklint/display/link.py. */
import type { AnyModel } from "@anywidget/types";
import type { TopLevelSpec } from "vega-lite";

export type Model = AnyModel<{ token: string; revision: number }>;

export type Choice = Partial<Record<"evaluation" | "finding" | "fold", number>>;

export type Request =
  | { type: "view"; choice: Choice }
  | { type: "fix"; number: number }
  | { type: "declare"; keywords: Record<string, string> }
  | { type: "measure" };

export interface View {
  html: string;
  specs: Record<string, TopLevelSpec>;
  config: object;
}

export interface Reply {
  view?: View;
  code?: string;
  error?: string;
}

export type Message = { type: "runtime" } | ({ type: "reply"; id: string } & Reply);
