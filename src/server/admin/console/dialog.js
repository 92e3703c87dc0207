// The one dialog in which every action is asked for, sent and answered.
import { h, render, submitting } from './dom.js';
import { refreshAll } from './live.js';
import { notice } from './parts.js';

/** @import { View } from './dom.js' */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {View} body What will happen, and any fields.
 * @property {string} confirm The button's text.
 * @property {boolean} [danger] It destroys something, so a stray Enter must not confirm it.
 * @property {(fields: Record<string, string>) => Promise<View>} send Gives what to say once it is done.
 */

/** @type {(label: string, control: View, hint?: string) => View} */
export const field = (label, control, hint) =>
  h('div.field', {}, h('label', {}, h('span', {}, label), control), hint && h('span.aside', {}, hint));

/** @type {(name: string, options: [value: string, text: string][], value: string) => View} */
export const select = (name, options, value) =>
  h(
    'select',
    { name, value },
    options.map(([each, text]) => h('option', { value: each }, text)),
  );

/** @param {Question} question */
export function ask({ title, body, confirm, danger, send }) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  const heading = h('h2', { id: 'dialog-title' }, title);
  const close = () => dialog.close();
  let busy = false;

  /** @param {View} result */
  function showResult(result) {
    const done = h('button.primary', { onclick: close }, 'Done');
    render(
      dialog,
      h('div.dialog', {}, heading, h('div.result', { role: 'status' }, result), h('div.controls', {}, done)),
    );
    dialog.querySelector('button')?.focus();
  }

  /** @param {Record<string, string>} fields */
  async function submit(fields) {
    if (busy) return;
    busy = true;
    showForm();
    const outcome = await send(fields).then(
      (result) => () => showResult(result),
      (error) => () => showForm(error.message),
    );
    busy = false;
    outcome();
    // The browser lets a second Escape close any dialog, and a new key is shown only once.
    if (!dialog.open) document.body.appendChild(dialog).showModal();
    refreshAll();
  }

  /** @param {string} [problem] */
  function showForm(problem) {
    const buttons = [
      h('button', { type: 'button', onclick: close, disabled: busy, autofocus: danger }, 'Cancel'),
      h('button.primary', { class: danger && 'danger', 'aria-disabled': busy && 'true' }, confirm),
    ];
    const alert = h('div', { role: 'alert' }, problem && notice('bad', problem));
    render(
      dialog,
      h(
        'form.dialog',
        { onsubmit: submitting(submit) },
        heading,
        body,
        alert,
        h('div.controls', {}, buttons),
      ),
    );
  }

  dialog.setAttribute('aria-labelledby', 'dialog-title');
  dialog.oncancel = () => !busy;
  dialog.onclose = () => dialog.remove();
  showForm();
  dialog.showModal();
}
