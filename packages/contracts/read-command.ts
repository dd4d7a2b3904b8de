import { hash } from 'node:crypto';
import { z } from 'zod';
import { cleanLabel } from '../base/text.ts';
import { COMMAND_VERSION, type Command, commandSchema, MAX_COMMAND_BYTES, type Malformed } from './commands.ts';

/** A command from a newer build. Skipping it would decide differently from that build, so the reader must halt. */
export class UnknownVersionError extends Error {}

export type ReadCommand = { command: Command } | { command: Command | Malformed; reason: string };

/** A tenant's `policy` is the deepest part of any command. */
const MAX_DEPTH = 32;

/** A text this short cannot grow past the size limit, or nest so deeply that it cannot be written again. */
const SHORT_CHARACTERS = 2_048;

function isTooDeep(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((part) => isTooDeep(part, depth - 1));
}

function isTooLarge(text: string): boolean {
  return text.length > MAX_COMMAND_BYTES / 3 && Buffer.byteLength(text) > MAX_COMMAND_BYTES;
}

let compiledSchema: z.ZodType | undefined;

/** Whether it is a valid command other than a Configure, whose recursive schema cannot be compiled. */
function isRoutine(value: unknown): value is Command {
  if (compiledSchema === undefined) {
    const [first, ...others] = commandSchema.options;
    const routine = others.filter(({ shape }) => shape.type.value !== 'Configure');
    compiledSchema = z.compile(z.discriminatedUnion('type', [first, ...routine]));
  }
  return z.validate(compiledSchema, value);
}

function mistakeIn(value: unknown, isShort: boolean): string | undefined {
  const { v, type } = (value ?? {}) as { v?: unknown; type?: unknown };
  if (typeof v === 'number' && v > COMMAND_VERSION) {
    throw new UnknownVersionError(
      `a command has format ${v}, and this build knows ${COMMAND_VERSION}: upgrade Tollgate`,
    );
  }
  if ((type === 'Configure' || !isShort) && isTooDeep(value, MAX_DEPTH)) return 'nested too deeply';
  // A record holds the command as it is written again, where 1e20 takes 21 bytes.
  if (!isShort && isTooLarge(JSON.stringify(value))) return 'too large';
  if (isRoutine(value)) return undefined;
  // Only the path is kept: the validator's wording may change between releases, and the reason is hashed.
  const path = commandSchema.safeParse(value).error?.issues[0]?.path;
  return path && cleanLabel(`invalid ${path.join('.') || 'command'}`);
}

function malformed(text: string, reason: string): ReadCommand {
  return { command: { type: 'Malformed', sha256: hash('sha256', text) }, reason };
}

/**
 * Checks a record of `commands`. A sender in the same process passes the value that it wrote, to save the parse. Other
 * owners have only the text, so the text decides anything but a plain yes; and settings, which are kept, come from it.
 */
export function readCommand(text: string, parsed?: unknown): ReadCommand {
  const isShort = text.length <= SHORT_CHARACTERS;
  if (parsed !== undefined && isShort && isRoutine(parsed)) return { command: parsed };
  if (isTooLarge(text)) return malformed(text, 'too large');
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return malformed(text, 'not JSON');
  }
  const mistake = mistakeIn(value, isShort);
  return mistake === undefined ? { command: value as Command } : malformed(text, mistake);
}
