// What the node answers, as far as the dashboard reads it. Only the type checker loads this file.

/** @typedef {Record<string, number>} Counts */
/** @typedef {{id: string, name: string, stock: number}} Item */
/** @typedef {{items: string[], per_user: number}} Limit */
/**
 * @typedef {object} Sale
 * @property {string} id
 * @property {string} name
 * @property {Item[]} [items]
 * @property {Limit[]} limits
 * @property {number} per_user_limit
 * @property {number} hold_seconds
 * @property {number} max_hold_seconds
 * @property {number} line_hold_seconds
 * @property {boolean} waiting_list
 * @property {boolean} paused
 * @property {string | null} draw_opens_at
 * @property {string | null} early_starts_at
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 */
/** @typedef {{total: number, remaining: number, held: number, sold: number, waiting: number}} Units */
/** @typedef {Units & {id: string, name: string}} ItemStock */
/** @typedef {Units & {sale_id: string, state: string, items?: ItemStock[]}} Stock */
/** @typedef {{segment: number, free: number, held: number, sold: number}} Segment */
/** @typedef {{pool: number, segments: Segment[]}} Segments */
/** @typedef {{reserved: number, entered: number, refused: Counts}} Activity */
/**
 * @typedef {object} Demand
 * @property {Counts} refusals
 * @property {{id: string, refusals: Counts}[]} [items]
 * @property {number} step_seconds
 * @property {{at: string, refusals: Counts}[]} series
 */
/**
 * @typedef {object} Order
 * @property {string} id
 * @property {string} sale_id
 * @property {string} user_id
 * @property {string} status
 * @property {number} quantity
 * @property {number} refunded_quantity
 * @property {{item: string, quantity: number}[]} [lines]
 * @property {string | null} reference
 * @property {string} created_at
 */
/** @typedef {{name: string, vital: boolean, ok: boolean, error: string | null}} Check */
/**
 * @typedef {object} Projection
 * @property {string} name
 * @property {string} state
 * @property {number} lag_seconds
 * @property {string | null} error
 * @property {{fraction: number, events: number} | null} rebuild
 */
/** @typedef {{check: string, subject: string, detail: string}} Finding */
/** @typedef {{ok: boolean, findings: Finding[], events: number, uncompared: number}} Audit */
/** @typedef {{name: string, url: string, state: string, lag_seconds: number, failures: number, error: string | null}} Webhook */

export {};
