// Answers in the many ways that servers do. Prints its ports: plain, TLS, and a forward proxy that stays on loopback.
// A third argument names a Unix socket, and then it also prints the port of TLS 1.2 alone.
"use strict";
const crypto = require("crypto");
const fs = require("fs");
const http = require("http");
const https = require("https");
const net = require("net");
const zlib = require("zlib");

const text = "a line that compresses well\n".repeat(5000);
const packers = { gzip: zlib.gzipSync, deflate: zlib.deflateSync, br: zlib.brotliCompressSync };
const rawAnswers = {
  close: "HTTP/1.0 200 Fine\r\n\r\nuntil the end",
  short: "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf",
  unfinished: "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
  nothing: "",
  switched: "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nafterwards",
};

// What differs by design is left out: the programs' names, their boundaries, and curl's habits.
function describe(request, body) {
  const fields = { ...request.headers };
  const boundary = /boundary=(.*)/.exec(fields["content-type"] ?? "")?.[1];
  if (boundary) {
    body = Buffer.from(body.toString("latin1").replaceAll(boundary, "B"), "latin1");
    fields["content-type"] = fields["content-type"].replace(boundary, "B");
    fields["content-length"] = "known";
  }
  if (/^(curl|xfetch)\//.test(fields["user-agent"])) fields["user-agent"] = "its own";
  for (const name of ["expect", "proxy-connection", "accept-encoding"]) delete fields[name];
  if (fields.connection === "keep-alive") delete fields.connection; // which HTTP/1.1 implies
  const content = body.length > 2000 ? crypto.createHash("sha256").update(body).digest("hex") : body.toString();
  return JSON.stringify([request.method, request.url, Object.entries(fields).sort(), content]) + "\n";
}

// Each program has its own count of visits to a URL.
const visits = new Map();
function countVisit(request) {
  const key = request.headers["user-agent"] + request.url;
  visits.set(key, (visits.get(key) ?? 0) + 1);
  return visits.get(key);
}

// The first visit of "stalls" gets four bytes and then silence.
function sendDigits(request, response, stalls) {
  const digits = "0123456789";
  const [, first = 0, last] = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? "") ?? [];
  if (first >= digits.length) return response.writeHead(416, { "Content-Range": "bytes */10" }).end("too far\n");
  const part = digits.slice(Number(first), last ? Number(last) + 1 : undefined);
  if (request.headers.range) response.setHeader("Content-Range", `bytes ${first}-${Number(first) + part.length - 1}/10`);
  response.writeHead(request.headers.range ? 206 : 200, { "Accept-Ranges": "bytes", "Content-Length": part.length });
  stalls && countVisit(request) === 1 ? response.write(part.slice(0, 4)) : response.end(part);
}

function answer(request, response, body) {
  const url = new URL(request.url, "http://any");
  const [, route, detail] = url.pathname.split("/");
  response.sendDate = false;
  if (route === "status") {
    response.writeHead(Number(detail), { "X-Twice": ["1", "2"] }).end(["204", "304"].includes(detail) ? "" : "status\n");
  } else if (route === "redirect") {
    response.writeHead(Number(detail), { Location: url.searchParams.get("to") ?? request.url, "Set-Cookie": "hop=1; Path=/" }).end("moved\n");
  } else if (route === "packed") {
    const wanted = (request.headers["accept-encoding"] ?? "").includes(detail);
    response.writeHead(200, wanted ? { "Content-Encoding": detail } : {}).end(wanted ? packers[detail](text) : "plain");
  } else if (route === "chunks") {
    response.writeEarlyHints({ link: "</a>; rel=preload" });
    response.write("one ");
    response.addTrailers({ "X-Sum": "7" });
    setImmediate(() => response.end("two"));
  } else if (route === "secret") {
    response.writeHead(204, { "Set-Cookie": "id=1; Secure" }).end();
  } else if (route === "digits") {
    sendDigits(request, response, detail === "stalls");
  } else if (route === "fields") {
    response.writeHead(200, [...url.searchParams].flatMap(([name, value]) => [name, Buffer.from(value).toString("latin1")])).end("fields\n");
  } else if (route === "flaky") {
    const fails = countVisit(request) <= Number(url.searchParams.get("times") ?? 1);
    if (url.searchParams.has("after")) response.setHeader("Retry-After", url.searchParams.get("after"));
    response.writeHead(fails ? Number(detail) : 200).end(fails ? "not now\n" : describe(request, body));
  } else if (route === "tls") {
    response.end(request.socket.getProtocol());
  } else if (route === "raw") {
    request.socket.end(rawAnswers[detail]);
  } else if (route === "count") {
    response.end(`${(request.socket.served = (request.socket.served ?? 0) + 1)} `);
  } else if (route === "subject") {
    response.end(request.socket.getPeerCertificate().subject?.CN ?? "nobody");
  } else if (route !== "hang") {
    response.end(describe(request, body));
  }
}

function serve(request, response) {
  const pieces = [];
  request.on("data", (piece) => pieces.push(piece));
  request.on("end", () => answer(request, response, Buffer.concat(pieces)));
}

const identity = { cert: fs.readFileSync(process.argv[2]), key: fs.readFileSync(process.argv[3]) };
const secure = https.createServer({ ...identity, requestCert: true, rejectUnauthorized: false }, serve);
const proxy = http.createServer(serve).on("connect", (request, client) => {
  client.on("error", () => {});
  if (request.headers["proxy-authorization"] !== "Basic dTpw") return client.end("HTTP/1.1 407 Who\r\n\r\n");
  const far = net.connect(secure.address().port, "127.0.0.1", () => {
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(far).pipe(client);
  });
  far.on("error", () => client.destroy());
});

const servers = [http.createServer(serve), secure, proxy];
const started = [];
if (process.argv[4]) {
  servers.push(https.createServer({ ...identity, maxVersion: "TLSv1.2" }, serve));
  started.push(new Promise((ready) => http.createServer(serve).listen(process.argv[4], ready)));
}
started.push(...servers.map((each) => new Promise((ready) => each.listen(0, "127.0.0.1", ready))));
Promise.all(started).then(() => console.log(servers.map((each) => each.address().port).join(" ")));
