// Light or dark: the system's, until the user picks the other.

import { byId } from "./dom.js";
import { Memory } from "./memory.js";

export function startTheme() {
  /** @type {Memory<string>} */
  const picked = new Memory("localStorage", "theme");
  const apply = () => {
    document.documentElement.style.colorScheme = picked.get() ?? "";
  };
  byId("theme", HTMLButtonElement).onclick = () => {
    const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    picked.set(picked.get() === opposite ? undefined : opposite);
    apply();
  };
  apply();
}
