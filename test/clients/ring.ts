/** Each client's tool task: straight at a mock vendor, and through the gateway with a failover between the turns. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Finished } from '../support/processes.ts';
import { type Accepted, type Kind, type Script, Vendors } from '../support/vendors/server.ts';
import { jsonWire, type Prompt, type Reply, VENDOR_KEY } from '../support/vendors/vendor.ts';
import { CODEX_OVER_HTTP, Installation, NOTE, type Program } from './programs.ts';
import { type Run, Switchboard, targetOf } from './switchboard.ts';
import { asksForScore, readsNote, TASK } from './task.ts';

/** A client as somebody runs it. A client writes quite different requests for a model that it knows. */
export interface Player {
  program: Program;
  args: string[];
}

/** The vendor of the first turn, which then fails, and the vendor of the second. */
export type Pair = [first: Kind, second: Kind];

/** Both are new in each run, so that only the tool can supply the one, and only the first vendor the other. */
export interface Secrets {
  note: string;
  signature: string;
}

/** `scorings` has the rows of Gemini CLI's questions about a task's difficulty, which the other lists leave out. */
export type Leg = Run & Secrets & { scorings: Run['rows'] };

const OUTAGE = jsonWire({ message: 'Unavailable', error: { type: 'api_error', message: 'Unavailable' } }, 503);

function prepare({ project }: Installation): Secrets {
  const note = `The password is ${randomUUID()}.`;
  writeFileSync(join(project, NOTE.name), note);
  return { note, signature: btoa(randomUUID()) };
}

/** Before its call the model reasons and speaks, as current models do. Gemini signs the call itself. */
function replyTo(prompt: Prompt, { signature }: Secrets): Reply {
  const reply = readsNote(prompt);
  if (reply.calls === undefined) return reply;
  const reasoning = [{ text: 'The note will tell.', signature }];
  return { reasoning, text: ['I will look.'], calls: reply.calls.map((call) => ({ ...call, signature })) };
}

function failingAt(first: Kind | undefined, secrets: Secrets): (request: Accepted) => Script {
  return ({ kind, prompt }) => {
    if (prompt === undefined) return {};
    return kind === first && prompt.results.length > 0 ? { wire: OUTAGE } : { reply: replyTo(prompt, secrets) };
  };
}

async function direct({ program, args }: Player, kind: Kind): Promise<Finished & Secrets & { rejected: string[] }> {
  const vendors = await Vendors.start();
  const url = vendors.providers[kind].baseUrl.replace(/\/v1$/, '');
  const client = new Installation(program, { url, key: VENDOR_KEY });
  const secrets = prepare(client);
  vendors.always = failingAt(undefined, secrets);
  // The mock vendors have no Responses WebSocket, since the gateway calls them over HTTP.
  const transport = program === 'codex' ? CODEX_OVER_HTTP : [];
  return { ...(await client.run([...args, ...transport, TASK]).finished), ...secrets, rejected: vendors.rejections };
}

/** Such questions come before the task's own requests. */
function withScoringsApart({ requests, rows, ...rest }: Run): Omit<Leg, keyof Secrets> {
  const count = requests.filter(({ prompt }) => prompt && asksForScore(prompt)).length;
  return { ...rest, requests: requests.slice(count), rows: rows.slice(count), scorings: rows.slice(0, count) };
}

async function failovers({ program, args }: Player, pairs: Pair[]): Promise<Leg[]> {
  const board = await Switchboard.shared();
  const client = board.install(program);
  const legs: Leg[] = [];
  for (const pair of pairs) {
    const secrets = prepare(client);
    board.vendors.always = failingAt(pair[0], secrets);
    await board.route(pair.map((kind) => targetOf(kind)));
    legs.push({ ...withScoringsApart(await board.watch(client.run([...args, TASK]))), ...secrets });
  }
  return legs;
}

export const SCENARIOS = { direct, failovers };
