// All that chooses what a page shows is in its address, after the `#`, so that the address can be shared.
import { redraw } from './dom.js';

/** @typedef {Record<string, string | number | undefined | null>} Query */

/** `path?name=value`, without the parameters that are empty. @type {(path: string, query?: Query) => string} */
export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value);
  const text = pairs.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join('&');
  return text ? `${path}?${text}` : path;
}

/** The address of a page. @type {(page: string, query?: Query) => string} */
export const link = (page, query) => withQuery(`#/${page}`, query);

/** @returns {{ page: string, query: Record<string, string> }} */
export function address() {
  const [, page, query] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? ['', '', ''];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** The address of this page with some parameters changed. @param {Query} changes */
export const linkHere = (changes) => link(address().page, { ...address().query, ...changes });

/** Changes parameters without a step in the browser's history, as for each letter of a search. @param {Query} changes */
export function refine(changes) {
  history.replaceState(null, '', linkHere(changes));
  redraw();
}
