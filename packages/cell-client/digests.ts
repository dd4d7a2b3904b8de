import { createHmac, type webcrypto } from 'node:crypto';
import type { Installation } from '../log/log.ts';

/** Larger inputs are hashed on another thread, so that they do not stall other calls. */
const MAX_INLINE_BYTES = 512 * 1024;

/** What a digest covers of a file that came with a request. */
interface DigestedFile {
  field: string;
  sha256: string;
}

/** Keyed hashes under the installation's key, so that an exported log gives nothing to guess against. */
export class Digests {
  readonly #keyId: string;
  readonly #key: Buffer<ArrayBuffer>;
  #webKey: Promise<webcrypto.CryptoKey> | undefined;

  constructor({ digestKey }: Installation) {
    this.#keyId = digestKey.id;
    this.#key = Buffer.from(digestKey.secret);
  }

  /** Each purpose has its own hashes: no request or user id can be made to give a key's. */
  of(purpose: 'secret' | 'user' | 'placeholder' | 'cache' | 'pin' | 'seal', text: string): string {
    return this.#hmacOf(`\0${purpose}\0${text}`);
  }

  /**
   * `KEY_ID:HMAC` of a request's bytes, which are JSON and so never start as a purpose does. Each file adds a line,
   * which no JSON could end with.
   */
  async ofRequest(json: Buffer, files?: readonly DigestedFile[]): Promise<string> {
    const lines = files?.map(({ field, sha256 }) => Buffer.from(`\n${field} ${sha256}`));
    const bytes = lines === undefined ? json : Buffer.concat([json, ...lines]);
    if (bytes.length <= MAX_INLINE_BYTES) {
      return `${this.#keyId}:${this.#hmacOf(bytes)}`;
    }
    const { subtle } = globalThis.crypto;
    this.#webKey ??= subtle.importKey('raw', this.#key, { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
    const signature = await subtle.sign('HMAC', await this.#webKey, bytes as Uint8Array<ArrayBuffer>);
    return `${this.#keyId}:${Buffer.from(signature).toString('hex')}`;
  }

  #hmacOf(message: string | Buffer): string {
    return createHmac('sha256', this.#key).update(message).digest('hex');
  }
}
