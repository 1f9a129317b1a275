// Building elements. Text only ever becomes text nodes, so a heat id can't be taken for markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const html = (name, attributes, ...children) =>
  filled(document.createElement(name), attributes, children);

export const svg = (name, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

/** Give `parent` these children, keeping what is unchanged: selections and tooltips survive. */
export function show(parent, ...children) {
  patch(parent, [...html("div", {}, children).childNodes]);
}

export const into = (selector, ...children) => show(document.querySelector(selector), children);

function patch(parent, wanted) {
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType === Node.TEXT_NODE) old.data === node.data || (old.data = node.data);
    else if (!old.isEqualNode(node)) {
      for (const name of old.getAttributeNames()) {
        // Whether a <details> is open is the reader's choice.
        if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patch(old, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export function inView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > -200 && top < innerHeight + 200;
}

/** Keep one child of `parent` for each key, in order; `make` gives the child of a new key. */
export function keyed(parent, keys, make) {
  const had = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const wanted = keys.map((key) => had.get(key) ?? filled(make(key), { "data-key": key }, []));
  if (wanted.length !== had.size || wanted.some((child, i) => child !== parent.children[i])) {
    parent.replaceChildren(...wanted);
  }
  return wanted;
}
