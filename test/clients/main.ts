// Runs one scenario, and prints what it saw as JSON. The test starts this in a network namespace.
const [file, name, ...args] = JSON.parse(process.argv[2]);
const { SCENARIOS } = await import(`./${file}`);
const seen = await SCENARIOS[name](...args);
process.stdout.write(JSON.stringify(seen), () => process.exit());
