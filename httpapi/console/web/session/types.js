// The shapes of the session API, as far as the console reads them.

/** @import { Edit } from "../code/diff.js" */

/**
 * A session's row in the list.
 * @typedef {object} Row
 * @property {string} session_id
 * @property {"idle" | "running" | "waiting_on_gate" | "failed" | "interrupted"} state
 * @property {string} [title]
 * @property {string} agent
 * @property {boolean} live
 * @property {string} last_active_at
 * @property {number} open_gates
 * @property {number} waiting_inputs
 * @property {number} last_journal_seq
 * @property {boolean} archived
 * @property {string} [owner]
 * @property {Settings} [settings]
 * @property {string} [dir]
 * @property {string} [branch]
 * @property {boolean} [waiting_for_process]
 * @property {number} [input_tokens]
 * @property {number} [output_tokens]
 * @property {number} [cost] absent if it is not known
 */

/**
 * @typedef {{ type: "text", Text: string }
 *   | { type: "thinking", Thinking: string }
 *   | { type: "tool_use", ID: string, Name: string, Input: unknown }
 *   | { type: "image", MediaType: string, Source: { URL?: string, Data?: string, file_id?: string } }
 *   | { type: "audio", MediaType: string, Data?: string, file_id?: string }
 *   | { type: "document", MediaType: string, Name: string, Text?: string, Data?: string, file_id?: string }} Block
 */

/**
 * @typedef {object} Message
 * @property {"user" | "assistant" | "tool"} role
 * @property {Block[] | null} blocks
 * @property {string} [tool_use_id]
 * @property {string} [tool_execution_id]
 * @property {boolean} [is_error]
 * @property {Extra[]} [extras]
 */

/** @typedef {{ protocol: string, data: any, parts?: number }} Extra what only a remote agent's own protocol understands */

/** @typedef {{ content: string, status: string }} Task */

/** @typedef {{ mode?: string, model?: string, plan?: Task[] }} Report what a coding agent last said of itself */

/**
 * @typedef {{ tool_execution_id: string } & (
 *   | { type: "FilesChanged", diffs?: Edit[] }
 *   | { type: "PermissionDecided", effect: string, reason?: string, rule?: string }
 * )} Aside
 */

/**
 * @typedef {object} Gate
 * @property {string} id
 * @property {string} kind
 * @property {{ tool_execution_id: string }} subject
 * @property {{ timeout: number }} [response_policy] in nanoseconds
 * @property {string} [command] the shell line that the call would run
 * @property {string} [pattern] the narrow "always" that is on offer
 * @property {string} [rule] that has it asked each time
 * @property {Edit[]} [diffs]
 * @property {{ title: string, body: string, controls: { action: string, label: string }[], schema?: { fields: GateField[] } }} prompt
 */

/** @typedef {{ name: string, label: string, options?: { value: string, label: string }[] }} GateField */

/** @typedef {{ session_id: string, title?: string, agent: string, opened_at: string, gate: Gate, input?: unknown }} OpenGate */

/** @typedef {"image" | "audio" | "text" | "binary"} FileKind */

/** @typedef {{ name: string, kind: string, files?: { kinds: FileKind[], max_bytes: number }, warning?: string, settings?: Offer[], staff_approves?: boolean }} Agent */

/** @typedef {{ name: string, choices?: string[] }} Offer a setting that an agent takes from this caller */

/** @typedef {Record<string, unknown>} Settings */

/** @typedef {{ command_id: string, blocks: Block[] }} WaitingInput */

/**
 * @typedef {object} GateResolved
 * @property {"GateResolved"} type
 * @property {string} gate_id
 * @property {string} [action]
 * @property {string} [command] the pattern that a narrow "always" remembers
 * @property {string} [detail] the reason for a denial
 * @property {{ kind: string, name?: string }} [source]
 */

/**
 * The enduring events that the console shows. It skips the others.
 * @typedef {{ created_at: string, turn_id?: string } & (
 *   | { type: "TurnStarted", message?: Message, cause?: { command_id: string } }
 *   | { type: "StepDone", messages?: Message[] }
 *   | { type: "TurnDone", message?: Message }
 *   | { type: "Rewound", from_journal_seq: number }
 *   | { type: "TurnFailed", err?: { message: string } }
 *   | { type: "TurnInterrupted", reason?: string }
 *   | { type: "GateOpened", gate: Gate, tool_name?: string }
 *   | GateResolved
 *   | Aside
 *   | { type: "ContextTrimmed" | "ContextLost", detail?: string }
 * )} SessionEvent
 */

/**
 * Numbers have holes, and may need 53 bits: compare them and add one, but never count with them.
 * @typedef {{ journal_seq: number, event: SessionEvent }} Entry
 */

/**
 * An ephemeral frame.
 * @typedef {{ kind: "token_delta", delta: { chunk_type: "text", text: string }
 *     | { chunk_type: "thinking", thinking: string }
 *     | { chunk_type: "tool_use", id: string, name: string, input_json: string } }
 *   | { kind: "tool_call_started", delta: { tool_execution_id: string, tool_use_id?: string, tool_name?: string } }
 *   | { kind: "tool_call_completed", delta: { tool_execution_id: string, result_preview?: string, is_error?: boolean } }
 *   | { kind: "input_queued" }} Ephemeral
 */

export {};
