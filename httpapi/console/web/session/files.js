// Files on their way into a message.

import { size } from "../lib/words.js";

/** @import { Agent, Block, FileKind } from "./types.js" */

/** @typedef {{ kind: FileKind, file: File }} Attachment */

/** @type {Record<FileKind, string>} */
const kindNames = { image: "images", audio: "recordings", text: "text files", binary: "other documents" };

/** @param {Agent | undefined} agent */
export function kindsTaken(agent) {
  return new Intl.ListFormat("en").format(agent?.files?.kinds.map((kind) => kindNames[kind]) ?? []);
}

/**
 * Throws a sentence if an agent cannot take a file.
 * @param {Agent | undefined} agent
 * @param {{ kind?: FileKind, file: File }} attachment without a kind until it has been read
 */
export function checkFile(agent, { kind, file }) {
  if (!agent?.files) throw new Error("This agent takes no files.");
  const { kinds, max_bytes } = agent.files;
  if (file.size === 0) throw new Error(`“${file.name}” is empty.`);
  if (file.size > max_bytes) throw new Error(`“${file.name}” has ${size(file.size)}, and the server takes at most ${size(max_bytes)}.`);
  if (kind && !kinds.includes(kind)) throw new Error(`This agent cannot take “${file.name}”. It takes ${kindsTaken(agent)}.`);
}

/**
 * Copies a file, which may change or go before it is sent, and finds its kind.
 * @param {File} original
 * @returns {Promise<Attachment>}
 */
export async function readFile(original) {
  const { name, type } = original;
  const bytes = await original.arrayBuffer().catch(() => Promise.reject(new Error(`“${name}” cannot be read as a file.`)));
  const as = (/** @type {FileKind} */ kind, /** @type {string} */ type) => ({ kind, file: new File([bytes], name, { type }) });
  if (type.startsWith("image/") && type !== "image/svg+xml") {
    const image = as("image", type);
    (await createImageBitmap(image.file).catch(() => Promise.reject(new Error(`“${name}” is damaged, or is no image that this browser can read.`)))).close();
    return image;
  }
  if (type.startsWith("audio/")) return as("audio", type);
  // A browser guesses the type from the name, and takes TypeScript for video.
  if (type !== "application/pdf" && isText(new Uint8Array(bytes))) return as("text", /^text\/|json$/.test(type) ? type : "text/plain");
  return as("binary", type || "application/octet-stream");
}

/** @param {Uint8Array} bytes */
function isText(bytes) {
  try {
    return !new TextDecoder("utf-8", { fatal: true }).decode(bytes).includes("\0");
  } catch {
    return false;
  }
}

/**
 * The block that names an uploaded file.
 * @param {Attachment} attachment
 * @param {string} file_id
 * @returns {Block}
 */
export function fileBlock({ kind, file: { type: MediaType, name: Name } }, file_id) {
  if (kind === "image") return { type: "image", MediaType, Source: { file_id } };
  return kind === "audio" ? { type: "audio", MediaType, file_id } : { type: "document", MediaType, Name, file_id };
}
