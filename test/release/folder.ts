/** `npx tsx test/release/folder.ts` prints the folder of the latest release, and installs it first if need be. */
import { installRelease } from './install.ts';

console.log(await installRelease());
