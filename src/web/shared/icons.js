// Line icons, drawn in the text's colour.

const SVG = "http://www.w3.org/2000/svg";
const ICON_PATHS = {
  alert: "M2.5 10a7.5 7.5 0 1 0 15 0 7.5 7.5 0 0 0-15 0M10 6v4.5M10 13.5v.1",
  attach:
    "m16 9.5-6 6a3.7 3.7 0 0 1-5.3-5.3L11 4a2.5 2.5 0 0 1 3.5 3.5l-6.2 6.2a1.2 1.2 0 0 1-1.8-1.7L12 6.5",
  book: "M10 5.5Q8 3.5 3 4v11q5-.5 7 1.5 2-2 7-1.5V4q-5-.5-7 1.5v11",
  chart: "M3.5 3.5v13h13M7.5 13V9.5M11 13V6m3.5 7V8.5",
  chat: "M6 3.5h8q3 0 3 3V11q0 3-3 3H9.5L6 17v-3q-3 0-3-3V6.5q0-3 3-3M7 7.3h6m-6 3h3.5",
  check: "m4.5 10.5 3.5 3.5 7.5-8",
  chevron: "m8 5.5 4.5 4.5L8 14.5",
  clock: "M2.5 10a7.5 7.5 0 1 0 15 0 7.5 7.5 0 0 0-15 0M10 6v4l2.5 1.5",
  close: "m5.5 5.5 9 9m0-9-9 9",
  compose:
    "M9 3.5H6q-2.5 0-2.5 2.5v8q0 2.5 2.5 2.5h8q2.5 0 2.5-2.5v-3M8 12l.5-2.7L15 2.8 17.2 5l-6.5 6.5z",
  copy: "M9 7h6q2 0 2 2v6q0 2-2 2H9q-2 0-2-2V9q0-2 2-2m4-2.5Q13 3 11 3H5Q3 3 3 5v6q0 2 1.5 2",
  down: "M10 4v12m-5-5 5 5 5-5",
  download: "M10 3v10m-4-4 4 4 4-4M4 16.5h12",
  edit: "m3.5 16.5.8-3.8L13.5 3.5l3 3-9.2 9.2zM11.5 5.5l3 3",
  exit: "M8 3.5H5.5q-2 0-2 2v9q0 2 2 2H8M8.5 10h8M13.5 6.5 17 10l-3.5 3.5",
  file: "M11.5 2.5H6q-1.5 0-1.5 1.5v12q0 1.5 1.5 1.5h8q1.5 0 1.5-1.5V6.5zM11 3v4h4M7.5 11h5m-5 3h3",
  link: "m8 12 4-4M9 6l1.5-1.5a3.5 3.5 0 0 1 5 5L14 11m-3 3-1.5 1.5a3.5 3.5 0 0 1-5-5L6 9",
  menu: "M3 6.5h14M3 13.5h9",
  model: "M10 2.5Q11 9 17.5 10 11 11 10 17.5 9 11 2.5 10 9 9 10 2.5",
  refresh: "M16.5 10a6.5 6.5 0 1 1-2.2-4.9L16.5 7m0-4v4h-4",
  search: "M3.5 9a5.5 5.5 0 1 0 11 0 5.5 5.5 0 0 0-11 0m9.5 4 4 4",
  send: "M10 16V4M5 9l5-5 5 5",
  shield: "M10 2.5 16 5v5q0 5-6 7.5Q4 15 4 10V5z",
  spinner: "M10 3.5a6.5 6.5 0 1 1-6.5 6.5",
  stop: "M6.5 6.5h7v7h-7z",
  theme: "M3 10a7 7 0 1 0 14 0 7 7 0 0 0-14 0m7-7v14m0-9.5L13.5 4M10 11.5l6-5.5m-6 9.5 7-6",
  thumb: "M6.5 9 9.5 3q2.2 0 2 2.5L11.2 8H15q2 0 1.7 2l-1 5q-.3 1.5-2 1.5H3.2V9zv7.5",
  tool: "M7 6 3 10l4 4m6-8 4 4-4 4",
  trash: "M3.5 5.5h13M8 3h4M5 5.5l.8 11.5h8.4L15 5.5M8.5 9v4.5m3-4.5v4.5",
  upload: "M10 13V3M6 7l4-4 4 4M4 16.5h12",
  user: "M7 6.5a3 3 0 1 0 6 0 3 3 0 0 0-6 0M4 16.5q.5-4 6-4t6 4",
};

/** @typedef {keyof typeof ICON_PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICON_PATHS[name]);
  return svg;
}
