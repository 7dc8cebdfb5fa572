// What an empty chat shows, and the banner of a server that has no model yet.

import { button, h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

/** @import { Ui } from "./ui.js" */

const SAMPLE_CSV = "region,units,revenue\nNorth,120,8400\nSouth,95,6650\nWest,143,10010\n";
const DEMO_COMMANDS = [
  "TURNWIRE_API_KEY=… turnwire --model MODEL",
  "TURNWIRE_API_KEY=… turnwire --provider anthropic --model MODEL",
  "turnwire --model-url http://localhost:11434/v1 --model MODEL",
];

export class Welcome {
  #starters;

  /** @param {Ui} ui @param {(text: string, files: File[]) => void} say */
  constructor(ui, say) {
    const sample = new File([SAMPLE_CSV], "sales.csv", { type: "text/csv" });
    this.#starters = h(
      "div",
      { className: "starters", hidden: true },
      button(ui.t("demoFile"), () => say(ui.t("demoFileQuestion"), [sample])),
      button(ui.t("demoQuestion"), () => say(ui.t("demoQuestion"), [])),
    );
    this.element = h(
      "div",
      { className: "welcome", hidden: true },
      logo(ui),
      h("h3", { dir: "auto" }, ui.t("greeting")),
      h("p", { dir: "auto" }, ui.t("introduction")),
      this.#starters,
    );
    this.banner = h(
      "details",
      { className: "demo", hidden: true },
      h("summary", {}, `${ui.t("demo")} `, h("span", { className: "link" }, ui.t("demoLink"))),
      h("p", {}, ui.t("demoHelp")),
      h("pre", {}, DEMO_COMMANDS.join("\n")),
    );
  }

  /** @param {boolean} isDemo */
  showDemo(isDemo) {
    this.#starters.hidden = this.banner.hidden = !isDemo;
  }
}

/** The host's logo, or a mark in its colour. @param {Ui} ui */
export function logo(ui) {
  const mark = h("span", { className: "logo mark" }, icon("chat"));
  const src = ui.options.logo;
  if (!src) return mark;
  const onerror = () => image.replaceWith(mark);
  const image = h("img", { className: "logo", src, alt: "", onerror });
  return image;
}
