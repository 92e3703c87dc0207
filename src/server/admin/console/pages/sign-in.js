import { ApiError, signIn } from '../api.js';
import { h, redraw, submitting } from '../dom.js';
import { notice } from '../parts.js';

let problem = '';

/** @param {Record<string, string>} fields */
async function tryToken({ token }) {
  problem = '';
  redraw();
  await signIn(token).catch((error) => {
    const isWrong = !(error instanceof ApiError) || error.status === 401 || error.status === 400;
    problem = isWrong ? 'That token was not accepted.' : error.message;
  });
  redraw();
}

/** @param {HTMLInputElement} input */
const focusIfIdle = (input) => document.activeElement === document.body && !input.value && input.focus();

export const signInPage = () =>
  h(
    'form.card.sign-in',
    { onsubmit: submitting(tryToken) },
    h('h1', {}, 'Sign in'),
    h('p.quiet', {}, 'Use the admin listener’s token, or its read token. It is kept in this tab only.'),
    h(
      'label',
      {},
      h('span', {}, 'Admin token'),
      h('input', { type: 'password', name: 'token', autocomplete: 'off', required: true, ref: focusIfIdle }),
    ),
    h('div', { role: 'alert' }, problem && notice('bad', problem)),
    h('button.primary', {}, 'Open the console'),
  );
