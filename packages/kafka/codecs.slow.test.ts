import { describe, expect, it } from 'vitest';
import { COMPRESSORS } from '../../test/producers/codecs.ts';
import { inflate, MAX_INFLATED_BYTES } from './codecs.ts';

const CODECS = Object.entries(COMPRESSORS).map(([name, compress], number) => ({ name, compress, number }));

describe.each(CODECS.slice(1))('$name', ({ compress, number }) => {
  it('stops at the bound', async () => {
    const packed = compress(Buffer.alloc(MAX_INFLATED_BYTES + 1));
    await expect(inflate(number, packed)).rejects.toThrow('inflates to more than');
  });

  it('refuses what it did not write', async () => {
    await expect(inflate(number, Buffer.from('not compressed at all'))).rejects.toThrow();
  });
});

it('names a codec that it does not know', async () => {
  await expect(inflate(7, Buffer.alloc(1))).rejects.toThrow('number 7');
});
