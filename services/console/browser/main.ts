import { get } from './api.ts';
import { fill, h } from './dom.ts';
import { openShell } from './shell.ts';
import { signInPage } from './sign-in.ts';
import { type Admin, type Session, session, store, theme } from './store.ts';
import { loading } from './ui/loading.ts';

let closeShell: (() => void) | undefined;

/** A gateway that is down is no reason to forget the key, so a failure here offers to try again. */
async function resume(key: string): Promise<undefined> {
  store.trigger.signedIn({ key, admin: await get<Admin>('me') });
}

function drawSession(current: Session): void {
  closeShell?.();
  closeShell = undefined;
  if (current.status === 'signedIn') {
    closeShell = openShell(current.admin);
  } else if (current.status === 'resuming') {
    const waiting = loading(() => resume(current.key));
    fill(document.body, h('main', { class: 'sign-in' }, waiting));
  } else {
    document.title = 'Sign in · Tollgate';
    fill(document.body, signInPage(current.reason));
    document.querySelector('input')?.focus();
  }
}

function applyTheme(chosen: string | null): void {
  document.documentElement.style.colorScheme = chosen ?? '';
}

theme.subscribe(applyTheme);
session.subscribe(drawSession);
applyTheme(theme.get());
drawSession(session.get());
