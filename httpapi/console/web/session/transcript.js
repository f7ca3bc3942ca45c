// A session as a conversation, with no elements: the model of Go's internal/transcript, as far as the page shows it.
// The page makes it from the stream that it holds anyway, so a step needs no second request, and the server decodes
// no event for a tab. TestConsoleBuildsTheSameTranscriptAsGo holds the two together.

/** @import { Block, Entry, Ephemeral, GateResolved, Message } from "./types.js" */

/** @typedef {{ kind: "given" | "timed_out" | "unanswered", action: string, by: string, reason: string, pattern: string }} Answer */

/**
 * @typedef {object} Call
 * @property {"call"} type
 * @property {string} id the agent's own, which it may use again once the call has finished
 * @property {string} name
 * @property {unknown} input
 * @property {string} [execution] a running step does not have it until the call starts
 * @property {{ blocks: Block[], isError: boolean }} [result]
 * @property {Answer} [answer] to its latest gate
 */

/** @typedef {{ kind: "step", parts: (Block | Call)[] }} Step */

/**
 * What a stored event adds to the conversation. A follow-up is a turn that no input asked for.
 * A rewind takes back the items whose events have the number `from` or a higher one.
 * @typedef {Step
 *   | { kind: "start", blocks: Block[], followUp: boolean, at: string }
 *   | { kind: "rewind", from: number }
 *   | { kind: "notice", text: string }
 *   | { kind: "ending", outcome: "done" | "failed" | "interrupted", why: string }} Item
 */

export class Transcript {
  /** @type {Step | undefined} the step that is being written, as far as frames have told it */
  running;
  /** The next frame tells the running step from its start. */
  #stale = false;
  /** The newest turn's start or end. */
  #newest = { seq: 0, isStart: false };
  /** The newest turn, whose start may be further back than was read. */
  turn = { seq: 0, id: "" };

  /** @type {{ from: number, to: number }[]} the numbers of the events that rewinds have set aside */
  #setAside = [];

  // History is read backwards, so a call, its gate and the answer may be met in any order.
  /** @type {Map<string, { execution?: string, answer?: Answer }>} by id */
  #gates = new Map();
  /** @type {Map<string, { call?: Call, gate?: string, gateSeq: number }>} by id */
  #executions = new Map();
  #changed;

  /** @param {(call: Call) => void} changed is told when a call gets further, or learns its answer */
  constructor(changed) {
    this.#changed = changed;
  }

  /** Whether the newest turn lacks its end. */
  get turnOpen() {
    return this.#newest.isStart;
  }

  /** Expects a new stream, which tells the running step from its start. */
  expectRetelling() {
    this.#stale = true;
  }

  /**
   * Takes what has happened next.
   * @param {Entry | Ephemeral} news
   * @returns {Item | undefined}
   */
  append(news) {
    if (!("event" in news)) return void this.#extend(news);
    if (news.event.type === "Rewound") return { kind: "rewind", from: this.#noteRewind(news.event.from_journal_seq, news.journal_seq) };
    const item = this.#read(news);
    if (item && item.kind !== "notice") this.running = undefined;
    return item;
  }

  /**
   * Takes stored events that are older than all taken so far, and returns the item of each. Those that are set aside have none.
   * @param {Entry[]} entries oldest first
   */
  prepend(entries) {
    for (const { journal_seq, event } of entries) if (event.type === "Rewound") this.#noteRewind(event.from_journal_seq, journal_seq);
    return entries.map((entry) => (this.keptBefore(entry.journal_seq + 1) > entry.journal_seq ? this.#read(entry) : undefined));
  }

  /**
   * Where to go on reading backwards: below this number, or below all that is set aside just before it.
   * @param {number} before
   * @returns {number}
   */
  keptBefore(before) {
    const span = this.#setAside.find(({ from, to }) => from < before && before <= to + 1);
    return span ? this.keptBefore(span.from) : before;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #noteRewind(from, to) {
    this.#setAside.push({ from, to });
    return from;
  }

  /** @param {Entry} entry */
  #read(entry) {
    const item = this.#itemOf(entry);
    const { journal_seq: seq, event: { type, turn_id: id } } = entry;
    if (id && type !== "Rewound" && seq > this.turn.seq) this.turn = { seq, id };
    if ((item?.kind === "start" || item?.kind === "ending") && entry.journal_seq > this.#newest.seq) {
      this.#newest = { seq: entry.journal_seq, isStart: item.kind === "start" };
    }
    return item;
  }

  /**
   * @param {Entry} entry
   * @returns {Item | undefined}
   */
  #itemOf({ journal_seq, event }) {
    switch (event.type) {
      case "TurnStarted": {
        const blocks = event.message?.blocks ?? [];
        return { kind: "start", blocks, followUp: !event.cause && blocks.length === 0, at: event.created_at };
      }
      case "StepDone":
        return this.#storedStep(event.messages ?? []);
      case "GateOpened":
        return void this.#openGate(event.gate.id, event.gate.subject.tool_execution_id, journal_seq);
      case "GateResolved":
        return void this.#closeGate(event);
      case "ContextTrimmed":
        return { kind: "notice", text: event.detail || "The agent was not shown the oldest turns." };
      case "ContextLost":
        return { kind: "notice", text: event.detail || "The agent no longer remembers the earlier turns." };
      case "TurnDone":
        return { kind: "ending", outcome: "done", why: "" };
      case "TurnFailed":
        return { kind: "ending", outcome: "failed", why: event.err?.message || "The agent failed, and gave no reason." };
      case "TurnInterrupted":
        return { kind: "ending", outcome: "interrupted", why: event.reason ?? "" };
      default:
        return undefined;
    }
  }

  /**
   * Gives each result to the first call of its id that has none yet.
   * @param {Message[]} messages
   */
  #storedStep(messages) {
    /** @type {Step} */
    const step = { kind: "step", parts: [] };
    for (const { role, blocks, tool_use_id = "", tool_execution_id, is_error = false } of messages) {
      if (role === "tool") {
        const call = findCall(step, ({ id, result }) => id === tool_use_id && !result) ?? addCall(step, tool_use_id, "");
        call.result = { blocks: blocks ?? [], isError: is_error };
        if (tool_execution_id) this.#start(call, tool_execution_id);
        continue;
      }
      for (const block of blocks ?? []) {
        if (block.type === "tool_use") addCall(step, block.ID, block.Name, block.Input);
        else step.parts.push(block);
      }
    }
    return step;
  }

  /** @param {Ephemeral} frame */
  #extend(frame) {
    if (frame.kind !== "token_delta" && frame.kind !== "tool_call_started" && frame.kind !== "tool_call_completed") return;
    if (this.#stale || !this.running) this.running = { kind: "step", parts: [] };
    this.#stale = false;
    const step = this.running;
    if (frame.kind === "tool_call_started") {
      const { tool_use_id = "", tool_name = "", tool_execution_id } = frame.delta;
      const call = findCall(step, ({ id, execution }) => id === tool_use_id && !execution) ?? addCall(step, tool_use_id, tool_name);
      this.#start(call, tool_execution_id);
    } else if (frame.kind === "tool_call_completed") {
      const { tool_execution_id, result_preview = "", is_error = false } = frame.delta;
      const call = findCall(step, ({ execution }) => execution === tool_execution_id);
      if (call) this.#changed(Object.assign(call, { result: { blocks: [{ type: "text", Text: result_preview }], isError: is_error } }));
    } else {
      const { delta } = frame;
      const last = step.parts.at(-1);
      if (delta.chunk_type === "tool_use") addCall(step, delta.id, delta.name, JSON.parse(delta.input_json || "{}"));
      else if (delta.chunk_type === "text" && last?.type === "text") last.Text += delta.text;
      else if (delta.chunk_type === "thinking" && last?.type === "thinking") last.Thinking += delta.thinking;
      else step.parts.push(delta.chunk_type === "text" ? { type: "text", Text: delta.text } : { type: "thinking", Thinking: delta.thinking });
    }
  }

  /**
   * @param {Call} call
   * @param {string} execution
   */
  #start(call, execution) {
    call.execution = execution;
    this.#executions.set(execution, { gateSeq: 0, ...this.#executions.get(execution), call });
    this.#updateAnswer(execution);
  }

  /**
   * @param {string} gate
   * @param {string} execution
   * @param {number} gateSeq
   */
  #openGate(gate, execution, gateSeq) {
    this.#gates.set(gate, { ...this.#gates.get(gate), execution });
    const known = this.#executions.get(execution);
    if (!known || known.gateSeq < gateSeq) this.#executions.set(execution, { ...known, gate, gateSeq });
    this.#updateAnswer(execution);
  }

  /** @param {GateResolved} resolved */
  #closeGate(resolved) {
    const { execution } = this.#gates.get(resolved.gate_id) ?? {};
    this.#gates.set(resolved.gate_id, { execution, answer: answerOf(resolved) });
    if (execution) this.#updateAnswer(execution);
  }

  /** @param {string} execution */
  #updateAnswer(execution) {
    const { call, gate = "" } = this.#executions.get(execution) ?? {};
    if (call) this.#changed(Object.assign(call, { answer: this.#gates.get(gate)?.answer }));
  }
}

/**
 * @param {GateResolved} resolved
 * @returns {Answer}
 */
export function answerOf({ action = "", detail = "", command = "", source }) {
  const kind = !action ? "unanswered" : source?.kind === "policy" ? "timed_out" : "given";
  return { kind, action, by: source?.name ?? "", reason: action === "Deny" ? detail : "", pattern: command };
}

/**
 * @param {Step} step
 * @param {string} id
 * @param {string} name
 * @param {unknown} [input]
 */
function addCall(step, id, name, input = {}) {
  /** @type {Call} */
  const call = { type: "call", id, name, input };
  step.parts.push(call);
  return call;
}

/**
 * @param {Step} step
 * @param {(call: Call) => boolean} matches
 */
function findCall(step, matches) {
  return /** @type {Call | undefined} */ (step.parts.find((part) => part.type === "call" && matches(part)));
}
