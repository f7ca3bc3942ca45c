// The shapes of the relay's API, as far as the console reads them.

/** @typedef {"setup" | "active" | "paused" | "handoff" | "ready" | "closed"} Status */

/** @typedef {"question" | "paused" | "full"} Need why a relay cannot go on without its owner */

/** @typedef {{ relay_id: string, title: string, roles: string[], max_turns: number, created_at: string, updated_at: string }} RelayInfo */

/**
 * @typedef {object} Participant
 * @property {string} role
 * @property {boolean} joined
 * @property {boolean} idle
 * @property {boolean} received
 * @property {boolean} ready
 * @property {boolean} [newcomer]
 * @property {boolean} [stopped]
 * @property {string} [agent]
 * @property {string} [session_id]
 * @property {boolean} [started]
 * @property {string} [invited_until]
 */

/**
 * @typedef {object} RelayState
 * @property {Status} status
 * @property {string} [reason]
 * @property {string} [reason_role]
 * @property {Need} [needs_owner]
 * @property {boolean} full
 * @property {string} turn_holder
 * @property {number} turns_left
 * @property {number} cursor
 * @property {Participant[]} participants
 * @property {number} version
 * @property {number} reviews
 * @property {number} open_records
 * @property {string} [manifest_sha256]
 */

/** @typedef {{ record_id: string, kind: string, raised_by: string, body: string, must_act: string[], blocking: boolean, severity?: string }} OpenRecord */

/** @typedef {{ seq: number, role: string, code: string, expires_at: string, instructions: string }} Invitation */

/** @typedef {{ name: string, role: string | null, sha256: string }} Artifact */

/**
 * How far a started seat has come.
 * @typedef {object} Work
 * @property {string} role
 * @property {string} agent
 * @property {string} session_id
 * @property {string} state
 * @property {string} [branch]
 * @property {{ path: string, old_path?: string, belongs_to?: string }[]} files
 * @property {string} [problem]
 */

/** @typedef {{ id: string } & Record<string, unknown>} Clause a task or an interface */

/** @typedef {{ summary: string, tasks: Clause[], interfaces?: Clause[] }} Contract */

/**
 * An event of a relay. Its type says which of the optional fields it has.
 * @typedef {object} RelayEvent
 * @property {number} seq
 * @property {string} type
 * @property {string} by
 * @property {string} created_at
 * @property {string} [brief]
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
 * @property {string} [name]
 */

export {};
