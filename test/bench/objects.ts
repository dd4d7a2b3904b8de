// What a tenant's objects take in its cell: npx tsc && npx tsx test/bench/objects.ts
import { randomBytes } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { evolveObjects } from '#dist/packages/cells/objects/evolve.js';
import { MAX_OBJECTS } from '#dist/packages/cells/objects/state.js';
import { encodeState } from '#dist/packages/cells/snapshot.js';
import { emptyCell, initialState } from '#dist/packages/cells/state.js';
import { detailsOfObjects, OBJECTS_NOTE } from '#dist/packages/contracts/objects.js';
import { RULES_VERSION } from '#dist/packages/contracts/rules.js';
import { GZIP } from '#dist/services/decider/snapshots.js';

const SETTLEMENTS = 50_000;

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

function heapBytes(): number {
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

const state = initialState(0, RULES_VERSION);
const cell = emptyCell('tenant:acme');
state.cells.set(cell.id, cell);
let seq = 0;

const heapBefore = heapBytes();
for (const [kind, count] of Object.entries(MAX_OBJECTS)) {
  for (let made = 0; made < count; made++) {
    const details = detailsOfObjects('openai', [{ kind, id: randomBytes(24).toString('hex'), isMade: true }]);
    const text = JSON.stringify({ type: 'Note', kind: OBJECTS_NOTE, details });
    evolveObjects(cell, { type: 'Noted' }, JSON.parse(text), ++seq);
  }
}
const { size } = cell.objects;
console.log(`Memory for each of ${size} objects: ${Math.round((heapBytes() - heapBefore) / size)} bytes`);
const packed = await GZIP.pack(Buffer.from([...encodeState(state)].join('\n')));
console.log(`Snapshot for each: ${Math.round(packed.toString('base64').length / size)} bytes`);

const before = process.cpuUsage();
for (let settled = 0; settled < SETTLEMENTS; settled++) {
  const call = {
    labels: { provider: 'openai' },
    ending: { responseId: `resp_${settled}` },
    charge: { usage: { inputTokens: 1, outputTokens: 1 } },
  };
  evolveObjects(cell, { type: 'Settled', call }, {}, ++seq);
}
const { user, system } = process.cpuUsage(before);
console.log(`A response's settlement in a full cell: ${((user + system) / SETTLEMENTS).toFixed(1)} µs`);
