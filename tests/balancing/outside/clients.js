// Prints what each of some socket.io clients hears, by polling and then by WebSocket, or "!" if it fails.
import { Agent } from "node:http";
import { io } from "socket.io-client";

const [url, count, style] = process.argv.slice(2);

async function visit(number) {
  const options = { forceNew: true, reconnection: false, withCredentials: style === "cookies" };
  if (style === "addresses") options.agent = new Agent({ localAddress: `127.0.0.${number + 2}` });
  const socket = io(url, options);
  const failed = new Promise((resolve) => socket.on("connect_error", resolve).on("disconnect", resolve));
  const upgraded = new Promise((resolve) => socket.io.on("open", () => socket.io.engine.on("upgrade", resolve)));
  const talk = async () => {
    const first = await socket.emitWithAck("who");
    await upgraded;
    return first + (await socket.emitWithAck("who"));
  };
  const heard = await Promise.race([talk().catch(() => "!"), failed.then(() => "!")]);
  socket.close();
  return heard;
}

const heard = [];
for (let number = 0; number < Number(count); ++number) heard.push(await visit(number));
process.stdout.write(heard.join(" "), () => process.exit());
