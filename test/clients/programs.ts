/** Starts the real clients, each with an empty environment and a new home folder. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Running, startProcess, tempFolder } from '../support/processes.ts';
import { type ClientName, commandOf } from './install.ts';
import { assertIsolated } from './namespace.ts';
import { KEYS, settings } from './recipe.ts';

/** A file in the client's working folder. */
export const NOTE = { name: 'note.txt', text: 'The gate opens at nine.' };

interface Setup {
  args: string[];
  /** Variables that are set to 1, to switch off updates and telemetry. */
  switches?: string[];
  /** Shell commands that run first. */
  profile?: string;
  /** By their paths in the home folder. */
  files?: Record<string, string>;
}

const QUIET_CODEX = 'check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n';

const SETUPS: Record<ClientName, (gatewayUrl: string) => Setup> = {
  'claude-code': (url) => ({
    args: ['--allowedTools', 'Bash,Agent,Read', '-p'],
    switches: [
      'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC',
      'DISABLE_TELEMETRY',
      'DISABLE_AUTOUPDATER',
      'DISABLE_ERROR_REPORTING',
    ],
    profile: settings('sh', url),
  }),
  codex: (url) => ({
    // Its sandbox needs a folder in /tmp named for the user's id, which is 0 for everybody in a user namespace.
    args: ['exec', '--skip-git-repo-check', '--sandbox', 'danger-full-access'],
    files: { '.codex/config.toml': QUIET_CODEX + settings('toml', url) },
  }),
  opencode: (url) => ({
    args: ['run', '--pure'],
    switches: ['AUTOUPDATE', 'MODELS_FETCH', 'LSP_DOWNLOAD', 'DEFAULT_PLUGINS'].map(
      (name) => `OPENCODE_DISABLE_${name}`,
    ),
    files: { '.config/opencode/opencode.json': settings('json', url) },
  }),
};

function newHome(files: Record<string, string>): string {
  const home = tempFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), text);
  }
  return home;
}

/** Runs a client as Ada. */
export function startClient(client: ClientName, gatewayUrl: string, moreArgs: string[], keepsInput = false): Running {
  assertIsolated();
  const { args, switches = [], profile = '', files } = SETUPS[client](gatewayUrl);
  const home = newHome({ ...files, [`project/${NOTE.name}`]: NOTE.text });
  const env = {
    PATH: '/usr/bin:/bin',
    HOME: home,
    TMPDIR: tempFolder(),
    NO_COLOR: '1',
    TOLLGATE_API_KEY: KEYS.ADA_KEY,
    ...Object.fromEntries(switches.map((name) => [name, '1'])),
  };
  const command = ['-c', `${profile}\nexec "$@"`, 'sh', ...commandOf(client), ...args, ...moreArgs];
  return startProcess('sh', command, { cwd: join(home, 'project'), env, ownGroup: true, keepsInput });
}
