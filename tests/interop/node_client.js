// Talks to the testbed at the URL of the first argument, and exits with an error if an answer is wrong.
'use strict';
const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const { once } = require('node:events');

const base = process.argv[2];
const http = require(base.startsWith('https') ? 'node:https' : 'node:http');
const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });

async function bodyOf(response) {
  const pieces = [];
  for await (const piece of response) pieces.push(piece);
  return Buffer.concat(pieces);
}

async function stats() {
  return (await fetch(`${base}/stats`)).json();
}

async function echoesPieceByPieceWithTrailers() {
  const request = http.request(`${base}/echo`, { method: 'POST', agent });
  request.write('first');
  const [response] = await once(request, 'response');
  assert.equal(String((await once(response, 'data'))[0]), 'first');
  const rest = crypto.randomBytes(300_000);
  request.addTrailers({ 'X-Sum': '7' });
  request.end(rest);
  assert.ok((await bodyOf(response)).equals(rest));
  assert.equal(response.trailers['x-sum'], '7');
}

async function continuesOnTheSameConnection() {
  const request = http.request(`${base}/echo`, { method: 'PUT', agent, headers: { Expect: '100-continue' } });
  request.on('continue', () => request.end('held back'));
  const [response] = await once(request, 'response');
  assert.equal(String(await bodyOf(response)), 'held back');
  assert.ok(request.reusedSocket);
}

async function abortingCancelsTheHandler() {
  const controller = new AbortController();
  const slow = fetch(`${base}/delay/600000`, { signal: controller.signal });
  while ((await stats()).running === 0);
  controller.abort();
  await assert.rejects(slow, { name: 'AbortError' });
  while ((await stats()).running !== 0);
  assert.equal((await stats()).cancelled, 1);
}

(async () => {
  await echoesPieceByPieceWithTrailers();
  await continuesOnTheSameConnection();
  await abortingCancelsTheHandler();
  process.exit(0);
})();
