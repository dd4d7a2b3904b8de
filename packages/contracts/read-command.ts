import { hash } from 'node:crypto';
import { z } from 'zod';
import { cleanLabel } from '../base/text.ts';
import {
  COMMAND_VERSION,
  COMMAND_VERSIONS,
  type Command,
  type CommandVersion,
  MAX_COMMAND_BYTES,
  type Malformed,
  type StoredCommand,
} from './commands.ts';
import { UnknownVersionError } from './rules.ts';

/** A valid command, or one to reject and why. */
export type ReadCommand = ({ command: StoredCommand } | { command: StoredCommand | Malformed; reason: string }) & {
  /** `JSON.stringify(command)`, where that is at hand. */
  json?: string;
};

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

/** Builds a version's validators when they are first needed, since compiling them takes milliseconds. */
class Validator {
  readonly #schemas: z.ZodObject[];
  #whole: z.ZodType | undefined;
  #compiled: z.ZodType | undefined;

  constructor({ schemas }: CommandVersion, version: number) {
    this.#schemas = Object.values(schemas).map((schema) => schema.extend({ v: z.literal(version) }));
  }

  /** Whether it is a valid command other than a Configure, whose recursive schema cannot be compiled. */
  isRoutine(value: unknown): value is StoredCommand {
    this.#compiled ??= z.compile(unionOf(this.#schemas.filter(({ shape }) => shape.type.value !== 'Configure')));
    return z.validate(this.#compiled, value);
  }

  mistakeIn(value: unknown): string | undefined {
    if (this.isRoutine(value)) return undefined;
    this.#whole ??= unionOf(this.#schemas);
    // Only the path is kept: the validator's wording may change between releases, and the reason is hashed.
    const path = this.#whole.safeParse(value).error?.issues[0]?.path;
    return path && cleanLabel(`invalid ${path.join('.') || 'command'}`);
  }
}

function unionOf(schemas: z.ZodObject[]): z.ZodType {
  return z.discriminatedUnion('type', schemas as [z.ZodObject, ...z.ZodObject[]]);
}

const VALIDATORS = COMMAND_VERSIONS.map((version, index) => new Validator(version, index + 1));

/** Finds a version's entry in a list that has one for each, or throws `UnknownVersionError`. */
function ofVersion<Entry>(entries: readonly Entry[], version: number): Entry {
  const entry = entries[version - 1];
  if (entry !== undefined) return entry;
  throw new UnknownVersionError(
    `a command has format ${version}, and this build knows ${COMMAND_VERSION}: upgrade Tollgate`,
  );
}

/** Whatever does not claim a later version is judged as version 1, so that every build rejects it for one reason. */
function validatorOf(value: unknown): Validator {
  const version = (value as { v?: unknown } | null)?.v;
  return ofVersion(VALIDATORS, typeof version === 'number' && version > 1 ? version : 1);
}

function mistakeIn(value: unknown, isShort: boolean): string | undefined {
  const validator = validatorOf(value);
  const isConfigure = (value as { type?: unknown } | null)?.type === 'Configure';
  if ((isConfigure || !isShort) && isTooDeep(value, MAX_DEPTH)) return 'nested too deeply';
  // A record holds the command as it is written again, where 1e20 takes 21 bytes.
  if (!isShort && isTooLarge(JSON.stringify(value))) return 'too large';
  return validator.mistakeIn(value);
}

function malformed(text: string, reason: string): ReadCommand {
  return { command: { type: 'Malformed', sha256: hash('sha256', text) }, reason };
}

/**
 * Checks a record of `commands`. A sender in the same process passes the value that it stringified, to save the parse.
 * Other owners have only the text, so the text decides every rejection. Settings are kept, so they come from it too.
 */
export function readCommand(text: string, parsed?: unknown): ReadCommand {
  const isShort = text.length <= SHORT_CHARACTERS;
  if (parsed !== undefined && isShort && validatorOf(parsed).isRoutine(parsed)) return { command: parsed, json: text };
  if (isTooLarge(text)) return malformed(text, 'too large');
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return malformed(text, 'not JSON');
  }
  const mistake = mistakeIn(value, isShort);
  return mistake === undefined ? { command: value as StoredCommand } : malformed(text, mistake);
}

/** A stored command of any known version, in the newest form. */
export function currentForm(stored: StoredCommand): Command {
  return ofVersion(COMMAND_VERSIONS, stored.v).read(stored);
}

/** A command in the form of the version that its `v` names. */
export function storedForm(command: Command): StoredCommand {
  return ofVersion(COMMAND_VERSIONS, command.v).write(command);
}
