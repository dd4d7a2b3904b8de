/** The clients contact their vendors by default, so they run only where loopback is the whole network. */
import { spawnSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { isRoot } from '../../infra/local/host.ts';

/** Debian keeps `ip` here too, off an ordinary user's PATH. */
const RAISE_LOOPBACK = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';

/** The arguments of `unshare` that run a command in a new network namespace. */
export function isolated(command: string[]): string[] {
  return [isRoot ? '-n' : '-rn', 'sh', '-c', RAISE_LOOPBACK, 'sh', ...command];
}

export function canIsolate(): boolean {
  return spawnSync('unshare', isolated(['true'])).status === 0;
}

export function assertIsolated(): void {
  const names = Object.keys(networkInterfaces());
  if (names.join() !== 'lo') throw new Error(`No client may run here, since the network has ${names.join(', ')}`);
}
