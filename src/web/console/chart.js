// A bar chart in SVG. Its places are percentages, so it fits any width and its text keeps its size.

import { h } from "../shared/dom.js";
import { box } from "./parts.js";

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string[]} labels One for each bar.
 * @property {{ name: string, values: number[] }[]} series Stacked, the first at the bottom.
 * @property {(value: number) => string} format
 * @property {(value: number) => string} formatTick
 * @property {number} leastStep The finest spacing of the grid's lines.
 */

const MAX_GRID_STEPS = 5;
const MAX_BAR_PERCENT = 7;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {Chart} chart */
export function barChart(chart) {
  const { title, labels, series, formatTick, leastStep } = chart;
  const totals = labels.map((_, bar) =>
    series.reduce((sum, { values }) => sum + (values[bar] ?? 0), 0),
  );
  const step = roundStep(Math.max(leastStep, Math.max(...totals) / MAX_GRID_STEPS));
  const steps = Math.max(1, Math.ceil(Math.max(...totals) / step));
  const slot = 100 / labels.length;
  const svg = shape("svg", { "aria-hidden": "true" });
  for (let line = 0; line <= steps; line++) {
    const y = `${100 - (100 * line) / steps}%`;
    svg.append(
      shape("line", { x2: "100%", y1: y, y2: y }),
      shape("text", { class: "tick", x: -8, y, dy: "0.35em" }, formatTick(line * step)),
    );
  }
  const every = Math.ceil(labels.length / 4);
  const bars = labels.map((label, bar) => {
    const [width, middle] = [Math.min(slot * 0.7, MAX_BAR_PERCENT), (bar + 0.5) * slot];
    const group = shape("g", {});
    let y = 100;
    for (const [index, { values }] of series.entries()) {
      const height = (100 * (values[bar] ?? 0)) / (step * steps);
      y -= height;
      const place = {
        x: `${middle - width / 2}%`,
        y: `${y}%`,
        width: `${width}%`,
        height: `${height}%`,
      };
      group.append(shape("rect", { class: `series-${index}`, rx: 1.5, ...place }));
    }
    if (bar % every === Math.floor((every - 1) / 2)) {
      svg.append(shape("text", { x: `${middle}%`, y: "100%", dy: 20 }, label));
    }
    return svg.appendChild(group);
  });
  const ariaLabel = `${title}: bar chart. The arrow keys read each bar.`;
  const plot = h("div", { className: "plot", tabIndex: 0, role: "application", ariaLabel }, svg);
  addReadout(plot, bars, chart);
  return plot;
}

/** @param {Chart["series"]} series */
export function chartLegend(series) {
  const keys = series.map(({ name }, index) => h("span", {}, swatch(index), name));
  return series.length > 1 && box("legend", ...keys);
}

/** @param {number} index */
function swatch(index) {
  return h("i", { className: `swatch series-${index}` });
}

/** The least of 1, 2 or 5 times a power of ten that reaches `least`. @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * Shows the values of the bar under the pointer, or of the one picked by keyboard.
 * @param {HTMLElement} plot @param {Element[]} bars @param {Chart} chart
 */
function addReadout(plot, bars, { labels, series, format }) {
  const readout = plot.appendChild(h("div", { className: "readout", role: "status" }));
  const last = bars.length - 1;
  let picked = last;
  const clear = () => {
    bars[picked]?.classList.remove("picked");
    readout.replaceChildren();
  };
  const pick = (/** @type {number} */ bar) => {
    clear();
    picked = Math.max(0, Math.min(bar, last));
    bars[picked]?.classList.add("picked");
    const lines = series.map(({ name, values }, index) =>
      box("", swatch(index), `${name} `, h("strong", {}, format(values[picked] ?? 0))),
    );
    readout.append(box("muted", `${labels[picked]} `), ...lines);
    readout.style.setProperty("--at", String((picked + 0.5) / bars.length));
  };
  plot.onpointermove = plot.onpointerdown = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    pick(Math.floor(((clientX - left) / width) * bars.length));
  };
  plot.onkeydown = (event) => {
    const bar = { ArrowLeft: picked - 1, ArrowRight: picked + 1, Home: 0, End: last }[event.key];
    if (bar === undefined) return;
    event.preventDefault();
    pick(bar);
  };
  plot.onfocus = () => pick(picked);
  plot.onpointerleave = plot.onblur = clear;
}
