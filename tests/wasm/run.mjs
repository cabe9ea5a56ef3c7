// Plays the game: node run.mjs game.wasm
import { readFileSync, writeSync } from "node:fs";

const decoder = new TextDecoder();
const host = {
  milliseconds: () => performance.now(),
  write_line(stream, start, length) {
    const bytes = new Uint8Array(instance.exports.memory.buffer, start, length);
    writeSync(stream, decoder.decode(bytes) + "\n");
  },
};
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { host });
instance.exports.start();
