import { expect, it } from 'vitest';
import { JsonNode } from '../../packages/base/json/node.ts';
import { objectsNamedIn } from '../../packages/pipeline/objects/named.ts';
import { kindAt, TYPES } from './fields.ts';

/** A stage of its own checks these, since it needs their sizes too. `every-route.slow.test.ts` sends them. */
const CONTINUED = /(?:previous_response_id|thread\[continue\]\.previous_message_id)$/;

it.each([
  ['openai', 'ResponseCreateParamsBase', 'responses', 60],
  ['openai', 'ItemCreateParams', 'responses', 45],
  ['openai', 'ChatCompletionCreateParamsBase', 'chat', 2],
  ['openai', 'RealtimeClientEvent', 'realtime', 4],
  ['anthropic', 'MessageCreateParamsBase', 'messages', 25],
] as const)("I9: finds an id wherever %s's %s can have one", (api, type, dialect, leastPlaces) => {
  const places = TYPES[api].placesIn(type).filter((place) => kindAt(place) && !CONTINUED.test(place.path));
  const found = places.map((place) => {
    const named = objectsNamedIn(dialect, JsonNode.parse(JSON.stringify(place.with('the-id'))));
    return `${place.path}: ${named.filter(({ id }) => id === 'the-id').map(({ kind }) => kind)}`;
  });
  expect(found).toEqual(places.map((place) => `${place.path}: ${kindAt(place)}`));
  expect(places.length).toBeGreaterThanOrEqual(leastPlaces);
});

it.each([
  'EmbeddingCreateParams',
  'CompletionCreateParamsBase',
  'ModerationCreateParams',
  'ImageGenerateParamsBase',
  'SpeechCreateParams',
  'TranscriptionCreateParamsBase',
  'TranslationCreateParams',
  'FileCreateParams',
])('I9: %s names nothing that a tenant can own', (type) => {
  expect(TYPES.openai.placesIn(type).filter(kindAt)).toEqual([]);
});
