import { signIn } from './api.ts';
import { box, h } from './dom.ts';
import { notice } from './ui/controls.ts';
import { actionForm, field } from './ui/dialog.ts';

export function brand(): HTMLElement {
  return box('brand', h('img', { src: 'console/logo.svg', alt: '' }), 'Tollgate');
}

/** `reason` says why the last session ended, if the user did not end it. */
export function signInPage(reason?: string): HTMLElement {
  const key = h('input', { type: 'password', required: true, autocomplete: 'current-password' });
  const form = actionForm(field('Admin key', key), h('button', { class: 'primary' }, 'Sign in'), () =>
    signIn(key.value.trim()),
  );
  const help = [
    ['Use ', h('code', {}, 'TOLLGATE_ADMIN_KEY'), ', a named admin’s secret, or the file '],
    [h('code', {}, 'admin-key'), ' in the data folder. The key is kept only in this tab.'],
  ];
  return h(
    'main',
    { class: 'sign-in' },
    brand(),
    box('card', h('h1', {}, 'Sign in to the console'), reason && notice('warn', reason), form),
    h('p', {}, help),
  );
}
