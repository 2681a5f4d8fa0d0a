// A back end with socket.io, a health page and a login that knows of no sub-path. It prints its port.
import { createServer } from "node:http";
import { Server } from "socket.io";

const name = process.argv[2];
let isSick = false;

const server = createServer((request, response) => {
  if (request.url === "/late") {
    return setTimeout(() => response.writeHead(isSick ? 503 : 200).end(), 200);
  } else if (request.url === "/sick" || request.url === "/well") {
    isSick = request.url === "/sick";
  } else if (isSick) {
    response.statusCode = 503;
  } else if (request.url === "/login") {
    response.writeHead(302, { Location: "/home", "Set-Cookie": "session=1; Path=/; HttpOnly" });
  } else if (request.url === "/home") {
    response.write(`${request.headers.cookie} at `);
  } else if (request.url.startsWith("/whole/")) {
    response.write(`${request.url} at `);
  }
  response.end(name);
});
new Server(server).on("connection", (socket) => socket.on("who", (reply) => reply(name)));
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
