// Sends the same mutated requests to testbed and to Node's own server, and compares how the two cut them into messages.
// Usage: node framing.js PORT CASES. Prints a tally, and exits with 1 at the first difference.
"use strict";
const http = require("node:http");
const net = require("node:net");

const LAST = "GET /inspect/last HTTP/1.1\r\nHost: a\r\n\r\n";
const CHUNKS = "3\r\nabc\r\n5;x=y\r\nhello\r\n0\r\n";
const MESSAGES = [
  "\r\n",
  "Content-Length: 5\r\n\r\nhello",
  `Content-Length: ${LAST.length}\r\n\r\n${LAST}`,
  "Content-Length: 5\r\nContent-Length: 5\r\n\r\nhello",
  `Transfer-Encoding: chunked\r\n\r\n${CHUNKS}\r\n`,
  `Transfer-Encoding: chunked\r\n\r\n${CHUNKS}Sum: 1\r\n\r\n`,
  `Transfer-Encoding: chunked\r\n\r\n${LAST.length.toString(16)}\r\n${LAST}\r\n0\r\n\r\n`,
  `Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n${CHUNKS}\r\n`,
];
const PIECES = [
  "\r", "\n", "\r\n", " ", "\t", "\0", "\x0b", "\x7f", "\xa0", ":", ",", ";", '"', "\\", "0", "1", "a", "F", "+", "-", "0x",
  "chunked", "identity", "gzip, ", "99999999999999999999", "Content-Length: 0\r\n", "Content-Length: 7\r\n",
  "Transfer-Encoding: chunked\r\n", "Transfer-Encoding:\r\n", "Connection: keep-alive\r\n", "Connection: close\r\n",
];

function randomFrom(seed) {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

function mutatedRequests(random) {
  const pick = (list) => list[random(list.length)];
  let text = `Host: a\r\n${pick(MESSAGES)}`;
  for (let edits = random(4); edits > 0; --edits) {
    const lineStarts = [...text.matchAll(/\n/g)].map((end) => end.index + 1);
    const at = random(3) === 0 && lineStarts.length > 0 ? pick(lineStarts) : random(text.length + 1);
    text = text.slice(0, at) + (random(4) === 0 ? "" : pick(PIECES)) + text.slice(at + random(2));
  }
  const version = random(8) === 0 ? "1.0\r\nConnection: keep-alive" : "1.1";
  return `${pick(["POST", "GET", "PUT"])} /inspect/first HTTP/${version}\r\n${text}${LAST}`;
}

function exchange(port, text) {
  return new Promise((resolve) => {
    let answers = "";
    const socket = net.connect(port, "127.0.0.1", () => socket.end(text, "latin1"));
    socket.on("data", (data) => (answers += data.toString("latin1")));
    socket.on("error", () => {}); // a refusal may end in a reset
    socket.on("close", () => resolve(answers));
  });
}

// The messages that a server accepted, up to its first refusal.
async function framedBy(port, text) {
  const messages = [];
  let rest = await exchange(port, text);
  for (let head; (head = /^HTTP\/1\.1 200 [^]*?content-length: (\d+)\r\n(?:.+\r\n)*\r\n/i.exec(rest)); ) {
    const end = head[0].length + Number(head[1]);
    const { method, target, body_size: size } = JSON.parse(rest.slice(head[0].length, end));
    messages.push(`${method} ${target} ${size}`);
    rest = rest.slice(end);
  }
  return messages;
}

function inspect(request, response) {
  let size = 0;
  request.on("data", (data) => (size += data.length));
  request.on("end", () => {
    const answer = JSON.stringify({ method: request.method, target: request.url, body_size: size });
    response.writeHead(200, { "Content-Length": Buffer.byteLength(answer) }).end(answer);
  });
}

async function main(port, cases) {
  const node = http.createServer(inspect);
  node.httpAllowHalfOpen = true;
  // Answers are still due for the messages before a bad one.
  node.on("clientError", (_, socket) => setImmediate(() => socket.end()));
  await new Promise((resolve) => node.listen(0, "127.0.0.1", resolve));

  const random = randomFrom(1);
  const tally = { agreed: 0, bothRefused: 0, onlyWeRefused: 0, onlyNodeRefused: 0 };
  for (let index = 0; index < cases; ++index) {
    const text = mutatedRequests(random);
    const [ours, theirs] = await Promise.all([framedBy(port, text), framedBy(node.address().port, text)]);
    if (ours.some((message, at) => at < theirs.length && message !== theirs[at])) {
      console.error(JSON.stringify({ text, ours, theirs }));
      process.exit(1);
    }
    const ourVerdict = ours.length > 0;
    const theirVerdict = theirs.length > 0;
    ++tally[ourVerdict ? (theirVerdict ? "agreed" : "onlyNodeRefused") : theirVerdict ? "onlyWeRefused" : "bothRefused"];
  }
  console.log(JSON.stringify(tally));
  node.close();
}

main(Number(process.argv[2]), Number(process.argv[3]));
