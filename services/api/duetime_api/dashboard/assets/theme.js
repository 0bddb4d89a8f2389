// Dark or light. It follows the system until the reader chooses.

const STORED_AS = "duetime.theme";
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(STORED_AS) ?? "system";

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const shown = root.dataset.theme === "system" ? system : root.dataset.theme;
  const chosen = shown === "dark" ? "light" : "dark";
  root.dataset.theme = chosen === system ? "system" : chosen;
  localStorage.setItem(STORED_AS, root.dataset.theme);
}
