// Builds elements. Strings only ever become text nodes, so no name from a trace is parsed as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, { style = {}, dataset = {}, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  Object.assign(made.dataset, dataset);
  made.append(...children);
  return made;
}

export const classes = (always, when) => [always, ...Object.keys(when).filter((name) => when[name])].join(" ");
export const paragraphs = (lines) => lines.map((line) => element("p", {}, line));
export const swatch = (colour) => element("i", { className: "swatch", style: { background: colour } });
