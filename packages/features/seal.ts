/** Encrypts the content that features keep in the ledger's database, whose readers may see spend but not prompts. */
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { Digests } from '../cell-client/digests.ts';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Each file, batch or response has a key of its own, made from the installation's. */
export class Seal {
  readonly #key: Buffer;

  constructor(digests: Digests, tenant: string, id: string) {
    this.#key = Buffer.from(digests.of('seal', `${tenant}\n${id}`), 'hex');
  }

  close(plain: Buffer): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#key, nonce);
    return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  /** Throws if the bytes were changed. */
  open(sealed: Uint8Array): Buffer {
    const decipher = createDecipheriv(CIPHER, this.#key, sealed.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    const plain = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
    decipher.final();
    return plain;
  }
}
