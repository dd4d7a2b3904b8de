/**
 * Keeps tests away from the credentials of the machine that runs them. It is loaded into each of vitest's processes,
 * and through NODE_OPTIONS into the Node programs that they start.
 *
 * - No socket connects to a cloud's metadata service, by address or by name.
 * - The clouds' credential libraries load only where loopback is the whole network. Elsewhere they would also read the
 *   developer's own files, and run the clouds' command-line programs.
 */
const Module = require('node:module');
const { BlockList, isIP, Socket } = require('node:net');
const { networkInterfaces } = require('node:os');

/** The link-local range has the services of AWS, Google, Azure and most others. */
const ADDRESSES = new BlockList();
ADDRESSES.addSubnet('169.254.0.0', 16);
// These are Azure's host agent, Alibaba's service, and the IPv6 forms of AWS's and Google's.
ADDRESSES.addAddress('168.63.129.16');
ADDRESSES.addAddress('100.100.100.200');
ADDRESSES.addSubnet('fd00:ec2::', 32, 'ipv6');
ADDRESSES.addAddress('fd20:ce::254', 'ipv6');

const NAMES = /^(?:metadata(?:\.google\.internal|\.goog)?|instance-data(?:\..+)?)\.?$/i;
const LIBRARIES =
  /node_modules[\\/](@aws-sdk[\\/]credential-provider[\w-]*|@azure[\\/]identity|google-auth-library|gcp-metadata)[\\/]/;

/** The guard's own test names a loopback address in the variable, so that it never aims at a real one. */
function isMetadataHost(host) {
  const family = isIP(host);
  if (host === process.env.TOLLGATE_TEST_METADATA_HOST) return true;
  return family === 0 ? NAMES.test(host) : ADDRESSES.check(host, `ipv${family}`);
}

const refusal = (host) => new Error(`No test may reach ${host}, which is a cloud's metadata service`);

function guardSockets() {
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function guardedConnect(...args) {
    const [first, second] = args.flat();
    const host = typeof first === 'object' ? first?.host : second;
    if (typeof host === 'string' && isMetadataHost(host)) {
      // Writes are kept back while this is set, so the error that the caller gets is this one.
      this.connecting = true;
      process.nextTick(() => this.destroy(refusal(host)));
      return this;
    }
    // Node reports each address that a name has before it connects to any.
    this.on('lookup', (_error, address) => address && isMetadataHost(address) && this.destroy(refusal(address)));
    return connect.apply(this, args);
  };
}

function guardLibraries() {
  const { _compile: compile } = Module.prototype;
  Module.prototype._compile = function guardedCompile(source, file, ...rest) {
    const library = LIBRARIES.exec(file)?.[1];
    if (library !== undefined && Object.keys(networkInterfaces()).join() !== 'lo') {
      throw new Error(`A test may load ${library} only in a network namespace: see test/clients/namespace.ts`);
    }
    return compile.call(this, source, file, ...rest);
  };
}

guardSockets();
guardLibraries();

module.exports = { isMetadataHost };
