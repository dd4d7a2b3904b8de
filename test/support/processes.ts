import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { withGuard } from './guard.ts';

export interface Finished {
  /** Null after a signal. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  stdout(): string;
  stderr(): string;
  alive(): boolean;
  finished: Promise<Finished>;
}

export interface RunOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string;
  /** Leaves its input open, for the test to write to. */
  keepsInput?: boolean;
  /** Leads a process group, so that a signal to `-pid` also reaches what it starts. */
  ownGroup?: boolean;
}

/** Runs a shell command when this process ends, however it ends: the shell waits for its input to close. */
function atExit(script: string, argument: string): ChildProcess {
  const shell = spawn('sh', ['-c', `read _; ${script}`, 'sh', argument], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  return shell;
}

const scratchRoots = new Map<string, string>();

/** A new empty folder, removed when this process ends. */
export function tempFolder(parent = tmpdir()): string {
  let root = scratchRoots.get(parent);
  if (root === undefined) {
    root = mkdtempSync(join(parent, 'tollgate-test-'));
    scratchRoots.set(parent, root);
    atExit('sleep 1; rm -rf "$1"', root);
  }
  return mkdtempSync(join(root, 'folder-'));
}

/** Starts a program that inherits only PATH and the metadata guard, and that cannot outlive this process. */
export function startProcess(program: string, args: string[], options: RunOptions = {}): Running {
  const { cwd, env, ownGroup } = options;
  const wholeEnv = { PATH: process.env.PATH, ...env, NODE_OPTIONS: withGuard(env?.NODE_OPTIONS) };
  const child = spawn(program, args, { cwd, env: wholeEnv, detached: ownGroup });
  const reaper = child.pid === undefined ? undefined : atExit('kill -9 "$1"', `${ownGroup ? '-' : ''}${child.pid}`);
  child.once('exit', () => reaper?.kill('SIGKILL'));
  let stdout = '';
  let stderr = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => {
    stdout += text;
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr += text;
  });
  // A program may end without reading its input.
  child.stdin.on('error', () => {});
  if (!options.keepsInput) child.stdin.end(options.input);
  return {
    child,
    stdout: () => stdout,
    stderr: () => stderr,
    alive: () => child.exitCode === null && child.signalCode === null,
    finished: new Promise((resolve, reject) => {
      child.once('error', reject).once('close', (code) => resolve({ code, stdout, stderr }));
    }),
  };
}

export function residentBytes(pid: number): number {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' })) * 1_024;
}
