/** Loads every configuration in the current folder with a build's loader, and prints what each gives. */
import { readdirSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

const { loadConfig } = await import(pathToFileURL(process.argv[2]));

const results = {};
for (const file of readdirSync('.').filter((name) => /^config-.*\.(?:yaml|json)$/.test(name))) {
  results[file] = await loadConfig(file, process.env).catch((error) => ({ error: error.message }));
}
console.log(JSON.stringify(results));
