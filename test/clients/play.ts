/** Lets a test run a scenario in a namespace of its own, with the gateway, the vendors and the clients. */
import { dirname } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { cacheFolder } from '../../infra/local/host.ts';
import { ROOT } from '../docs/pages.ts';
import { ENGINE_ARGS } from '../support/engine.ts';
import { startProcess } from '../support/processes.ts';
import { describeSlow, type Need } from '../support/tiers.ts';
import { INSTALL_LIMIT_MS, installClients, LTS_NODE } from './install.ts';
import { canIsolate, isolated } from './namespace.ts';

const NAMESPACES: Need = {
  isMet: canIsolate,
  advice: 'use Linux with util-linux and iproute2, as root or with unprivileged user namespaces allowed',
};
const NEWEST_NODE: Need = {
  isMet: () => Boolean(LTS_NODE),
  advice: "set TOLLGATE_TEST_LTS_NODE to the newest LTS Node's program",
};

const SCENARIO_LIMIT_MS = 290_000;

/** For a test or a hook that plays a scenario. */
export const PLAY_LIMIT_MS = SCENARIO_LIMIT_MS + 10_000;

type Scenarios = Record<string, (...args: never[]) => Promise<object>>;
type Play<Table extends Scenarios> = <Name extends keyof Table>(
  name: Name,
  ...args: Parameters<Table[Name]>
) => Promise<Awaited<ReturnType<Table[Name]>>>;

/** Plays the `SCENARIOS` of a file in this folder. Where one reports what the mocks `rejected`, that must be nothing. */
export function playerOf<Table extends Scenarios>(file: string): Play<Table> {
  return async (name, ...args) => {
    const main = [process.execPath, ...ENGINE_ARGS, '--import', 'tsx', 'test/clients/main.ts'];
    // In a user namespace everybody is root, whose cache folder is another.
    const env = { XDG_CACHE_HOME: dirname(cacheFolder()), TOLLGATE_TEST_LTS_NODE: LTS_NODE };
    const command = isolated([...main, JSON.stringify([file, name, ...args])]);
    const running = startProcess('unshare', command, { cwd: ROOT, env });
    const timer = setTimeout(() => running.child.kill('SIGKILL'), SCENARIO_LIMIT_MS);
    const { code, stdout, stderr } = await running.finished.finally(() => clearTimeout(timer));
    if (code !== 0) throw new Error(`The scenario ${code === null ? 'hung' : 'failed'}:\n${stderr}`);
    const seen = JSON.parse(stdout);
    expect(seen.rejected ?? []).toEqual([]);
    return seen;
  };
}

/** A suite of the slow tier that runs real clients. */
export function describeClients(title: string, define: () => void): void {
  describeSlow(NAMESPACES, NEWEST_NODE)(title, { timeout: PLAY_LIMIT_MS }, () => {
    beforeAll(installClients, INSTALL_LIMIT_MS);
    define();
  });
}
