// Server-sent events, read with `fetch` because `EventSource` cannot send a token.

/** @typedef {{event: string, data: string, id?: string}} Frame */

/**
 * Gives the frames that each chunk completes. A frame that the stream ends in is dropped, and comes again on resuming.
 * @param {ReadableStream<Uint8Array>} body @returns {AsyncGenerator<Frame[], void>}
 */
export async function* framesOf(body) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (rest + decoder.decode(chunk.value, { stream: true })).split(/\r?\n\r?\n/);
    rest = blocks.pop() ?? "";
    const frames = blocks.map(parse).filter(({ data }) => data);
    if (frames.length) yield frames;
  }
}

/** @param {string} block @returns {Frame} */
function parse(block) {
  const fields = block.split(/\r?\n/).map((line) => /^(\w+): ?(.*)$/s.exec(line) ?? []);
  const all = (/** @type {string} */ name) => fields.filter((field) => field[1] === name).map((field) => field[2]);
  return { event: all("event").at(-1) ?? "message", data: all("data").join("\n"), id: all("id").at(-1) };
}
