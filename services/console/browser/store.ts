/** The console's state: who is signed in, how fresh the ledger is, and the theme. The address holds the page. */
import type * as Library from '@xstate/store';

/** A browser finds no package by its name without an inline import map, which the page's policy forbids. */
const { createStore }: typeof Library = await import(new URL('vendor/xstate-store.js', import.meta.url).href);

const KEY_ITEM = 'tollgate-admin-key';
const THEME_ITEM = 'tollgate-theme';
const REFUSED = 'The gateway no longer accepts that key. Sign in again.';

export interface Admin {
  name: string;
  role: 'admin' | 'reader';
}

/** The lag is a count of records, or `unknown`. */
export interface Freshness {
  lag: string;
  completeThrough: string;
}

export type Session =
  | { status: 'signedOut'; key: null; reason?: string }
  /** The tab has kept a key across a reload, and the gateway has yet to say whose it is. */
  | { status: 'resuming'; key: string }
  | { status: 'signedIn'; key: string; admin: Admin };

interface State {
  session: Session;
  /** What the latest report on this page said about the ledger. */
  freshness: Freshness | null;
  /** Without a choice, the stylesheet follows the system. */
  theme: string | null;
}

function savedState(): State {
  const key = sessionStorage.getItem(KEY_ITEM);
  const session: Session = key === null ? { status: 'signedOut', key } : { status: 'resuming', key };
  return { session, freshness: null, theme: localStorage.getItem(THEME_ITEM) };
}

function signedOut(state: State, reason?: string): State {
  return { ...state, session: { status: 'signedOut', key: null, reason } };
}

export const store = createStore({
  context: savedState(),
  on: {
    signedIn: (state, { key, admin }: { key: string; admin: Admin }): State => {
      return { ...state, session: { status: 'signedIn', key, admin } };
    },
    signedOut: (state) => signedOut(state),
    // A refusal of a key that is being tried, or that an earlier session used, says nothing about this session.
    keyRefused: (state, { key }: { key: string | null }) => {
      return key !== null && key === state.session.key ? signedOut(state, REFUSED) : state;
    },
    pageOpened: (state) => ({ ...state, freshness: null }),
    ledgerRead: (state, { freshness }: { freshness: Freshness }) => ({ ...state, freshness }),
    themeToggled: (state, { system }: { system: 'light' | 'dark' }) => {
      const next = (state.theme ?? system) === 'dark' ? 'light' : 'dark';
      return { ...state, theme: next === system ? null : next };
    },
  },
});

export const session = store.select((state) => state.session);
export const freshness = store.select((state) => state.freshness);
export const theme = store.select((state) => state.theme);

function save(storage: Storage, item: string, value: string | null): void {
  if (value === null) storage.removeItem(item);
  else storage.setItem(item, value);
}

session.subscribe(({ key }) => save(sessionStorage, KEY_ITEM, key));
theme.subscribe((chosen) => save(localStorage, THEME_ITEM, chosen));
