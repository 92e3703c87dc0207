// Calls of the admin API, and the token that they carry.
import { redraw } from './dom.js';

/** @typedef {{ status: number, content: Blob }} Reply */

const TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if there was no response. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** The fault is not in the request, so another try may work. Nor is it known that this one did nothing. */
  get mayPass() {
    return this.status === 0 || this.status >= 500;
  }
}

/** Counts the sign-ins. */
let session = 0;
let locked = false;
/** Whether the server wants a token that this tab does not have. */
export const isLocked = () => locked;
export const hasToken = () => sessionStorage.getItem('token') !== null;

/** A header holds bytes, so any other character is sent as its UTF-8. @param {string} token */
const bearer = (token) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;

/** @type {(method: string, path: string, token: string | null, body?: object) => Promise<Reply>} */
async function send(method, path, token, body) {
  const noResponse = () => Promise.reject(new ApiError('Penstock did not respond.', 0));
  const response = await fetch(path, {
    method,
    headers: {
      ...(token !== null && { Authorization: bearer(token) }),
      ...(body && { 'Content-Type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(noResponse);
  const content = await response.blob().catch(noResponse);
  if (response.ok) return { status: response.status, content };
  const detail =
    response.headers.get('Content-Type')?.includes('json') && JSON.parse(await content.text()).detail;
  throw new ApiError(detail || `The response had the status ${response.status}.`, response.status);
}

/** A success, or an `ApiError`. @type {(method: string, path: string, body?: object) => Promise<Reply>} */
export async function sendWithToken(method, path, body) {
  const sentIn = session;
  try {
    return await send(method, path, sessionStorage.getItem('token'), body);
  } catch (error) {
    // A 401 that arrives late says nothing of a token that was entered since.
    if (error instanceof ApiError && error.status === 401 && sentIn === session) signOut();
    throw error;
  }
}

/** The response's JSON, or an `ApiError`. @type {(method: string, path: string, body?: object) => Promise<any>} */
export async function call(method, path, body) {
  const text = await (await sendWithToken(method, path, body)).content.text();
  return text ? JSON.parse(text) : null;
}

/** Saves a response as a file. A plain link could not carry the token. @type {(path: string, name: string) => Promise<void>} */
export async function download(path, name) {
  const href = URL.createObjectURL((await sendWithToken('GET', path)).content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Keeps the token for this tab if the server takes it, and otherwise throws. @param {string} token */
export async function signIn(token) {
  await send('GET', 'v1/status', token);
  sessionStorage.setItem('token', token);
  session++;
  locked = false;
  redraw();
}

export function signOut() {
  sessionStorage.removeItem('token');
  locked = true;
  redraw();
}
