// Node's own HTTP/2, without TLS.
//   node node_http2.js serve    prints its URL; it sends early hints, echoes, and tells a request's trailers in its own
//   node node_http2.js URL      asks such an echo, and exits with an error if an answer is wrong
'use strict';
const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const http2 = require('node:http2');
const { once } = require('node:events');

function serve() {
  const server = http2.createServer().on('stream', stream => {
    let trailers = {};
    stream.on('error', () => {});
    stream.on('trailers', received => { trailers = received; });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'x-sum': trailers['x-sum'] ?? 'none' }));
    stream.additionalHeaders({ ':status': 103, link: '</a.css>' });
    stream.respond({ ':status': 200 }, { waitForTrailers: true });
    stream.pipe(stream);
  });
  server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
}

function open(session, sum) {
  const stream = session.request({ ':method': 'POST', ':path': '/echo' }, { waitForTrailers: true });
  return stream.on('wantTrailers', () => stream.sendTrailers({ 'x-sum': sum }));
}

async function echo(session, index) {
  const sent = crypto.randomBytes(index * index * 200);
  const stream = open(session, String(index));
  const trailers = once(stream, 'trailers');
  stream.end(sent);
  const pieces = [];
  for await (const piece of stream) pieces.push(piece);
  assert(Buffer.concat(pieces).equals(sent));
  assert.equal((await trailers)[0]['x-sum'], String(index));
}

// Each word comes back before the next is sent. Then the stream is reset, which must not disturb the others.
async function converse(session) {
  const stream = open(session, '');
  const hints = [];
  stream.on('headers', head => hints.push(head.link));
  for (const word of ['one', 'two', 'three']) {
    stream.write(word);
    assert.equal(String(await once(stream, 'data')), word);
  }
  stream.close(http2.constants.NGHTTP2_CANCEL);
  return hints;
}

async function ask(url) {
  const session = http2.connect(url);
  const [hints] = await Promise.all([converse(session), ...Array.from({ length: 40 }, (_, at) => echo(session, at))]);
  await echo(session, 1);
  session.close();
  console.log(`hints: ${hints}`);
}

if (process.argv[2] === 'serve') serve(); else ask(process.argv[2]);
