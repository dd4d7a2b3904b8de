/** Finds llama.cpp's server, and makes the model that it serves. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheFolder, run } from '../../../infra/local/host.ts';
import { makeOnce } from '../cached-folder.ts';
import { INSTALL_LIMIT_MS } from '../install.ts';

/** `.ci/run` reads this line, and installs that build from conda-forge. */
export const LLAMA_BUILD = 9222;

export const LLAMA_FOLDER = join(cacheFolder(), `llama-${LLAMA_BUILD}`);
export const LLAMA_SERVER = join(LLAMA_FOLDER, 'bin', 'llama-server');

const REPOSITORY = 'openai-community/gpt2';
const CONVERTER = fileURLToPath(new URL('convert.py', import.meta.url));
const REQUIREMENTS = fileURLToPath(new URL('requirements.txt', import.meta.url));

const digest = createHash('sha256').update(REPOSITORY).update(readFileSync(CONVERTER)).digest('hex');
const FOLDER = join(cacheFolder(), `llama-model-${digest.slice(0, 16)}`);
const FILE_NAME = 'model.gguf';

export const MODEL_FILE = join(FOLDER, FILE_NAME);

/** Only the first call downloads and converts. Nothing but the result is kept. */
export function installModel(): Promise<void> {
  return makeOnce(FOLDER, async (draft) => {
    const work = join(draft, 'work');
    const python = join(work, 'bin', 'python');
    const options = { timeout: INSTALL_LIMIT_MS };
    await run('python3', ['-m', 'venv', work], options);
    await run(python, ['-m', 'pip', 'install', '--quiet', '--no-compile', '--requirement', REQUIREMENTS], options);
    await run(python, [CONVERTER, REPOSITORY, join(work, 'download'), join(draft, FILE_NAME)], options);
    await rm(work, { recursive: true });
  });
}
