// Views are plain values, which `render` turns into elements. Text only ever becomes a text node, never markup.

/**
 * @typedef {Record<string, any>} Props Attributes; `on...` handlers; `value`; `style`, as an object; `key`, whose
 *   change makes a new element; and `ref`, which is called with the element after each render.
 * @typedef {{ tag: string, props: Props, children: (Tag | string)[] }} Tag
 * @typedef {Tag | string | false | null | undefined | Views} View
 * @typedef {View[]} Views
 */

/** @type {WeakMap<Node, Tag>} */
const rendered = new WeakMap();

/** @type {(view: View) => (Tag | string)[]} */
const flatten = (view) => (Array.isArray(view) ? view.flatMap(flatten) : [view || '']);

/**
 * An element, as in `h('p.quiet', {}, 'text')`. A child that is left out keeps its place, as an empty text.
 * @type {(selector: string, props?: Props, ...children: View[]) => Tag}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  const names = [...classes, props.class].filter(Boolean).join(' ');
  return { tag, props: { ...props, class: names || undefined }, children: flatten(children) };
}

/** @type {(element: HTMLElement, name: string, value: any) => void} */
function setProp(element, name, value) {
  if (name === 'key' || name === 'ref') return;
  if (name.startsWith('on') || name === 'value') Reflect.set(element, name, value ?? '');
  // The Content-Security-Policy forbids the attribute, and allows the object.
  else if (name === 'style') Object.assign(element.style, value);
  else if (value === undefined || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : value);
}

/** @type {(node: Node, view: Tag | string) => boolean} */
function canShow(node, view) {
  if (typeof view === 'string') return node instanceof Text;
  const old = rendered.get(node);
  return old?.tag === view.tag && old.props.key === view.props.key;
}

/** @param {Tag | string} view */
const create = (view) => (typeof view === 'string' ? new Text() : document.createElement(view.tag));

/** @type {(node: Node, view: Tag | string) => void} */
function update(node, view) {
  if (typeof view === 'string') {
    if (node.nodeValue !== view) node.nodeValue = view;
    return;
  }
  const old = rendered.get(node)?.props ?? {};
  rendered.set(node, view);
  render(node, view.children);
  for (const name of Object.keys({ ...old, ...view.props })) {
    if (old[name] !== view.props[name]) setProp(/** @type {HTMLElement} */ (node), name, view.props[name]);
  }
  view.props.ref?.(node);
}

/**
 * Makes `parent` show `view`. It changes only what differs, so focus, typing and a selection outlast an update.
 * @type {(parent: Node, view: View) => void}
 */
export function render(parent, view) {
  const children = flatten(view);
  for (const [i, child] of children.entries()) {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(create(child));
    else if (!canShow(old, child)) old.replaceWith(create(child));
    update(parent.childNodes[i], child);
  }
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** Asks for the page to be drawn again, after something that it shows has changed. */
export const redraw = () => window.dispatchEvent(new Event('redraw'));

/** A form's `onsubmit`. @param {(fields: Record<string, string>) => void} use */
export const submitting = (use) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
  /** @type {Record<string, string>} */
  const texts = {};
  fields.forEach((value, name) => {
    texts[name] = String(value).trim();
  });
  use(texts);
};
