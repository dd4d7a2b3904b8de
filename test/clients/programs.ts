/** Starts the real clients, each with an empty environment and a new home folder. */
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Running, startProcess, tempFolder } from '../support/processes.ts';
import { type ClientName, commandOf, LTS_NODE, SDK_MODULES } from './install.ts';
import { assertIsolated } from './namespace.ts';
import { KEYS, settings } from './recipe.ts';

/** A file in the client's working folder. */
export const NOTE = { name: 'note.txt', text: 'The gate opens at nine.' };

export type Program = ClientName | 'ai-sdk';

interface Setup {
  command: string[];
  /** Variables that are set to 1, to switch off updates and telemetry. */
  switches?: string[];
  /** Shell commands that run first. */
  profile?: string;
  /** By their paths in the home folder. */
  files?: Record<string, string>;
  /** The project's `node_modules`. */
  modules?: string;
}

const QUIET_CODEX = 'check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n';

/** The manual's Codex uses a WebSocket, unless it is given these arguments. */
export const CODEX_OVER_HTTP = ['--config', 'model_providers.tollgate.supports_websockets=false'];

const QUIET_GEMINI = { general: { enableAutoUpdate: false }, privacy: { usageStatisticsEnabled: false } };

/** Node keeps the clients' compiled code here, which saves a third of each later start. */
let compileCache: string | undefined;

const SETUPS: Record<Program, (gatewayUrl: string) => Setup> = {
  'claude-code': (url) => ({
    command: [...commandOf('claude-code'), '--allowedTools', 'Bash,Agent,Read', '-p'],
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
    command: [...commandOf('codex'), 'exec', '--skip-git-repo-check', '--sandbox', 'danger-full-access'],
    files: { '.codex/config.toml': QUIET_CODEX + settings('toml', url) },
  }),
  opencode: (url) => ({
    command: [...commandOf('opencode'), 'run', '--pure'],
    switches: ['AUTOUPDATE', 'MODELS_FETCH', 'LSP_DOWNLOAD', 'DEFAULT_PLUGINS'].map(
      (name) => `OPENCODE_DISABLE_${name}`,
    ),
    files: { '.config/opencode/opencode.json': settings('json', url) },
  }),
  'gemini-cli': (url) => ({
    command: [...commandOf('gemini-cli'), '--skip-trust', '-p'],
    // It would otherwise start a second Node, only to give that a larger heap.
    switches: ['GEMINI_CLI_NO_RELAUNCH'],
    profile: settings('sh', url, 1),
    files: { '.gemini/settings.json': JSON.stringify({ ...QUIET_GEMINI, ...JSON.parse(settings('json', url, 1)) }) },
  }),
  'ai-sdk': (url) => ({
    command: [LTS_NODE, 'app.mjs'],
    profile: settings('sh', url, 2),
    files: { 'project/app.mjs': readFileSync(new URL('ai-sdk-app.mjs', import.meta.url), 'utf8') },
    modules: SDK_MODULES,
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

export interface Login {
  /** Of the gateway, or of a vendor. */
  url: string;
  /** Ada's by default. */
  key?: string;
  /** Further variables. */
  env?: Record<string, string>;
}

/** One person's installation of a client. What a run leaves in the home folder is there for the next. */
export class Installation {
  readonly project: string;
  readonly #command: string[];
  readonly #env: Record<string, string>;

  constructor(program: Program, { url, key = KEYS.ADA_KEY, env }: Login) {
    const { command, switches = [], profile = '', files, modules } = SETUPS[program](url);
    const home = newHome({ ...files, [`project/${NOTE.name}`]: NOTE.text });
    this.project = join(home, 'project');
    if (modules) symlinkSync(modules, join(this.project, 'node_modules'));
    this.#command = ['-c', `${profile}\nexec "$@"`, 'sh', ...command];
    compileCache ??= tempFolder();
    this.#env = {
      PATH: '/usr/bin:/bin',
      HOME: home,
      TMPDIR: tempFolder(),
      NO_COLOR: '1',
      NODE_COMPILE_CACHE: compileCache,
      TOLLGATE_API_KEY: key,
      ...Object.fromEntries(switches.map((name) => [name, '1'])),
      ...env,
    };
  }

  signIn(key: string): void {
    this.#env.TOLLGATE_API_KEY = key;
  }

  run(args: string[], keepsInput = false): Running {
    assertIsolated();
    const options = { cwd: this.project, env: this.#env, ownGroup: true, keepsInput };
    return startProcess('sh', [...this.#command, ...args], options);
  }
}
