import type { WrittenLimit } from '../../../../packages/config/schema/limits.ts';
import { get, type Page, post } from '../api.ts';
import { box, type Child, fill, h } from '../dom.ts';
import { periodOf } from '../format.ts';
import { notice, optionsOf } from '../ui/controls.ts';
import { ask, field, openDialog } from '../ui/dialog.ts';
import { loading } from '../ui/loading.ts';

export interface Key {
  tenant: string;
  name: string;
  owner: 'file' | 'api';
  status: 'active' | 'expired' | 'revoked';
  graceUntil: string | null;
  expiresAt?: string;
  models?: string[];
  limits: WrittenLimit[];
}

type KeyWithSecret = Key & { secret: string };

const WINDOWS = ['day', 'week', 'month', 'total'].map((window) => [window, periodOf({ window })] as const);
const GRACES = [
  ['0s', 'At once'],
  ['1h', 'In an hour'],
  ['24h', 'In a day'],
  ['7d', 'In a week'],
] as const;

export function keysPath(tenant: string): string {
  return `tenants/${encodeURIComponent(tenant)}/keys`;
}

function actionPath({ tenant, name }: Key, action: string): string {
  return `${keysPath(tenant)}/${encodeURIComponent(name)}/${action}`;
}

/** The secret lives only in this dialog, and goes with it. */
function showSecret({ tenant, name, secret }: KeyWithSecret, onChange: () => void): void {
  const text = h('input', { class: 'secret', readonly: true, value: secret, onfocus: () => text.select() });
  const outcome = h('small', { role: 'status' });
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(secret);
      fill(outcome, 'Copied');
    } catch {
      // Browsers give the clipboard only to HTTPS and localhost.
      text.focus();
      fill(outcome, 'Selected. Copy it with your keyboard.');
    }
  }
  const done = h('button', { onclick: () => dialog.close() }, 'Done');
  const content = box(
    'form',
    notice('warn', 'Copy it now. The gateway keeps only a hash, so it cannot be shown again.'),
    field('Secret', text),
    box('buttons', outcome, done, h('button', { class: 'primary', autofocus: true, onclick: copy }, 'Copy')),
  );
  const dialog = openDialog(`New secret for ${tenant} / ${name}`, 'prompt', content);
  onChange();
}

async function aliasChoices(): Promise<Child> {
  const { data } = await get<Page<{ name: string }>>('models');
  const choice = (name: string): HTMLElement =>
    h('label', { class: 'check' }, h('input', { type: 'checkbox', name: 'models', value: name }), name);
  return box(
    'chips',
    data.map(({ name }) => choice(name)),
  );
}

function newKeyBody(values: FormData): object {
  const models = values.getAll('models');
  const usd = values.get('usd');
  const expiresAt = values.get('expiresAt');
  return {
    name: String(values.get('name')).trim(),
    ...(models.length > 0 && { models }),
    ...(usd && { limits: [{ window: values.get('window'), usd: Number(usd) }] }),
    ...(expiresAt && { expiresAt: `${expiresAt}T00:00:00Z` }),
  };
}

export function createKey(tenant: string, onChange: () => void): void {
  const name = h('input', { name: 'name', required: true, autofocus: true, autocomplete: 'off' });
  const usd = h('input', { name: 'usd', type: 'number', min: 0, step: 'any', placeholder: 'No limit' });
  const hint = h('small', {}, 'With none ticked, it may use them all.');
  const tomorrow = new Date(new Date().setUTCHours(24)).toISOString().slice(0, 10);
  ask<KeyWithSecret>({
    title: `Create a key for ${tenant}`,
    fields: [
      field('Name', name, 'It names the key in reports.'),
      h('fieldset', { class: 'field' }, h('legend', {}, 'Aliases'), loading(aliasChoices), hint),
      box(
        'pair',
        field('Budget in USD', usd),
        field('Window', h('select', { name: 'window' }, optionsOf(WINDOWS, 'month'))),
      ),
      field('Expires', h('input', { name: 'expiresAt', type: 'date', min: tomorrow }), 'Optional. At 00:00 UTC.'),
    ],
    action: 'Create key',
    submit: (values) => post(keysPath(tenant), newKeyBody(values)),
    onDone: (key) => showSecret(key, onChange),
  });
}

export function rotateKey(key: Key, onChange: () => void): void {
  ask<KeyWithSecret>({
    title: `Rotate ${key.tenant} / ${key.name}`,
    fields: [
      h('p', {}, 'The key gets a new secret. Its limits and what it has spent stay as they are.'),
      field('The old secret stops working', h('select', { name: 'grace', autofocus: true }, optionsOf(GRACES))),
    ],
    action: 'Rotate key',
    submit: (values) => post(actionPath(key, 'rotate'), { grace: values.get('grace') }),
    onDone: (rotated) => showSecret(rotated, onChange),
  });
}

export function revokeKey(key: Key, onChange: () => void): void {
  const wayBack =
    key.owner === 'file'
      ? 'It stays revoked until the configuration file gives it a new secret.'
      : 'To use its name again, create it again with a new secret.';
  ask({
    title: `Revoke ${key.tenant} / ${key.name}?`,
    fields: h('p', {}, `Its next call is refused on every replica, and running calls finish. ${wayBack}`),
    action: 'Revoke key',
    isDestructive: true,
    submit: () => post(actionPath(key, 'revoke'), {}),
    onDone: onChange,
  });
}
