/** A real llama.cpp server on loopback, with a small model that it uses for answers and for embeddings. */
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { type Running, startProcess, tempFolder } from '../../support/processes.ts';
import type { Need } from '../../support/tiers.ts';
import { until } from '../../support/waiting.ts';
import { LLAMA_BUILD, LLAMA_FOLDER, LLAMA_SERVER, MODEL_FILE } from './install.ts';

export const LLAMA: Need = {
  isMet: () => existsSync(LLAMA_SERVER),
  advice: `run micromamba create --prefix ${LLAMA_FOLDER} --channel conda-forge 'llama.cpp=${LLAMA_BUILD}=cpu*'`,
};

const TEMPLATE = fileURLToPath(new URL('chat-template.jinja', import.meta.url));

/** Temperature 0 makes the answers repeatable, and two slots allow `n: 2`. */
const OPTIONS = `--offline --host 127.0.0.1 --port 0 --threads 1 --ctx-size 2048 --parallel 2 --temp 0
  --jinja --metrics --embeddings --pooling mean`.split(/\s+/);

/** `evaluated` leaves out what the server found in its prompt cache. */
export type Tokens = Record<'evaluated' | 'generated', number>;

export class LlamaServer {
  readonly url: string;
  readonly #process: Running;

  private constructor(url: string, process: Running) {
    this.url = url;
    this.#process = process;
  }

  static async start(): Promise<LlamaServer> {
    const args = ['--model', MODEL_FILE, '--chat-template-file', TEMPLATE, ...OPTIONS];
    const running = startProcess(LLAMA_SERVER, args, { env: { HOME: tempFolder() } });
    const url = await until('llama.cpp to load its model', () => {
      if (!running.alive()) throw new Error(`llama.cpp ended:\n${running.stderr()}`);
      return /server is listening on (http:\S+)\s/.exec(running.stderr())?.[1];
    });
    return new LlamaServer(url, running);
  }

  /** Runs a task, and gives the tokens that the server's own metrics counted meanwhile. */
  async measure<Result>(task: () => Promise<Result>): Promise<[Result, Tokens]> {
    const before = await this.#totals();
    const result = await task();
    const after = await this.#totals();
    return [result, { evaluated: after.evaluated - before.evaluated, generated: after.generated - before.generated }];
  }

  async post(path: string, body: object): Promise<Response> {
    return fetch(this.url + path, { method: 'POST', body: JSON.stringify(body) });
  }

  async stop(): Promise<void> {
    this.#process.child.kill('SIGKILL');
    await this.#process.finished;
  }

  async #totals(): Promise<Tokens> {
    const text = await (await fetch(`${this.url}/metrics`)).text();
    const counter = (name: string) => Number(new RegExp(`^llamacpp:${name} (\\S+)$`, 'm').exec(text)[1]);
    return { evaluated: counter('prompt_tokens_total'), generated: counter('tokens_predicted_total') };
  }
}
