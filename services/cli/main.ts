#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { OperatorError } from '../../packages/base/errors.ts';
import * as audit from './commands/audit.ts';
import * as backup from './commands/backup.ts';
import * as batch from './commands/batch.ts';
import * as cache from './commands/cache.ts';
import * as check from './commands/check.ts';
import * as clock from './commands/clock.ts';
import * as doctor from './commands/doctor.ts';
import * as erase from './commands/erase.ts';
import * as evaluate from './commands/eval.ts';
import * as importFrom from './commands/import.ts';
import * as init from './commands/init.ts';
import * as keys from './commands/keys.ts';
import * as ledger from './commands/ledger.ts';
import * as models from './commands/models.ts';
import * as move from './commands/move.ts';
import * as prices from './commands/prices.ts';
import * as serve from './commands/serve.ts';
import * as spend from './commands/spend.ts';
import * as upgrade from './commands/upgrade.ts';

/** `--help` lists the commands in this order. */
const COMMANDS = [
  serve,
  init,
  check,
  doctor,
  importFrom,
  keys,
  spend,
  audit,
  batch,
  models,
  prices,
  evaluate,
  cache,
  erase,
  ledger,
  backup,
  move,
  upgrade,
  clock,
];

const { version, description } = createRequire(import.meta.url)('tollgate/package.json');

const program = new Command('tollgate').description(description).version(version).showHelpAfterError();
for (const command of COMMANDS) command.register(program);

// A reader such as `head` has seen enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  const text = error instanceof OperatorError ? error.message : ((error as Error).stack ?? String(error));
  process.stderr.write(`${text}\n`, () => process.exit(1));
}
