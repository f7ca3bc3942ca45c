// The shapes of the relay's API, as far as the console reads them.

/** @typedef {"setup" | "active" | "paused" | "handoff" | "ready" | "closed"} Status */

/**
 * @typedef {object} Participant
 * @property {string} role
 * @property {boolean} joined
 * @property {boolean} idle
 * @property {boolean} received
 * @property {boolean} ready
 * @property {boolean} [stopped]
 * @property {string} [agent]
 * @property {string} [session_id]
 */

/**
 * @typedef {object} RelayState
 * @property {Status} status
 * @property {string} [reason]
 * @property {string} turn_holder
 * @property {number} turns_left
 * @property {number} cursor
 * @property {Participant[]} participants
 * @property {{ quote?: { record_id: string, from: string, body: string } }[]} actions what the owner owes
 */

/** @typedef {{ record_id: string, kind: string, raised_by: string, body: string, must_act: string[] }} Blocker */

/** @typedef {{ role: string, code: string, expires_at: string, instructions: string }} Invitation */

/** @typedef {{ name: string, role: string | null, sha256: string }} Artifact */

/** @typedef {{ id: string } & Record<string, unknown>} Clause a task or an interface */

/** @typedef {{ summary: string, tasks: Clause[], interfaces?: Clause[] }} Contract */

/**
 * An event of a relay. Its type says which of the optional fields it has.
 * @typedef {object} RelayEvent
 * @property {string} type
 * @property {string} by
 * @property {string} created_at
 * @property {string} [title]
 * @property {string} [brief]
 * @property {string[]} [roles]
 * @property {string} [role]
 * @property {Status} [status]
 * @property {string} [reason]
 * @property {number} [turn]
 * @property {string} [turn_holder]
 * @property {string} [record_id]
 * @property {string[]} [to]
 * @property {string} [severity]
 * @property {string} [body]
 * @property {number} [version]
 * @property {string} [verdict]
 * @property {Artifact[]} [artifacts]
 * @property {string} [name]
 */

export {};
