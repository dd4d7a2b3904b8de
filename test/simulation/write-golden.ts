// Writes the golden log of this build's rules: npx tsx test/simulation/write-golden.ts
// Once a release has gone out, its log stays as it is, and changed rules get a new version and a new log.
import { mkdirSync, writeFileSync } from 'node:fs';
import { RULES_VERSION } from '../../packages/contracts/rules.ts';
import { playScript } from './script.ts';

const folder = new URL(`golden/rules-${RULES_VERSION}/`, import.meta.url);
const { commands, lines } = playScript();
mkdirSync(folder, { recursive: true });
writeFileSync(new URL('commands.jsonl', folder), commands.map((command) => `${JSON.stringify(command)}\n`).join(''));
writeFileSync(new URL('events.jsonl', folder), lines.map((line) => `${line}\n`).join(''));
