// What the node answers, as far as the dashboard reads it. Only the type checker loads this file.

/** @typedef {Record<string, number>} Counts */
/** @typedef {{id: string, name: string, stock: number, price?: number | null, per_user_limit?: number, starts_at?: string | null, ends_at?: string | null}} Item */
/** @typedef {{items: string[], per_user: number}} Limit */
/**
 * @typedef {object} Sale
 * @property {string} id
 * @property {string} name
 * @property {Item[]} [items]
 * @property {string | null} currency
 * @property {number | null} price
 * @property {Limit[]} limits
 * @property {number} per_user_limit
 * @property {number} hold_seconds
 * @property {number} max_hold_seconds
 * @property {number} line_hold_seconds
 * @property {boolean} waiting_list
 * @property {boolean} paused
 * @property {string | null} draw_opens_at
 * @property {boolean} draw_beacon
 * @property {string | null} early_starts_at
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 */
/** @typedef {{total: number, remaining: number, held: number, sold: number, waiting: number}} Units */
/** @typedef {Units & {id: string, name: string, price?: number | null, state?: string}} ItemStock */
/** @typedef {{row: number, id: string, name: string, stock: number, price: number | null, per_user_limit: number}} FileItem */
/** @typedef {{columns: Record<string, string>, items: FileItem[], bad_rows: {row: number, detail: string}[], notes: string[]}} ItemFile */
/** @typedef {Units & {sale_id: string, state: string, items?: ItemStock[]}} Stock */
/**
 * @typedef {object} Draw
 * @property {number} entries
 * @property {string | null} seed
 * @property {string | null} drawn_at
 * @property {string | null} commitment
 * @property {number | null} beacon_round
 * @property {string | null} beacon_signature
 */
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
 * @property {number | null} [ahead] of an entry that waits
 * @property {{item: string, quantity: number, unit_price?: number | null}[]} [lines]
 * @property {string | null} reference
 * @property {string | null} currency
 * @property {number | null} [unit_price] in a sale without items
 * @property {number | null} subtotal
 * @property {string | null} payment_reference
 * @property {number | null} amount
 * @property {number | null} amount_refunded
 * @property {string} created_at
 */
/**
 * @typedef {object} Charge
 * @property {string} sale_id
 * @property {string} reservation_id
 * @property {string} user_id
 * @property {string | null} reference
 * @property {string} status
 * @property {string | null} currency
 * @property {number | null} amount
 * @property {number | null} amount_refunded
 * @property {string | null} code why it was refused
 * @property {string | null} paid_at
 * @property {string} created_at
 */
/** @typedef {{payments: Charge[], next_cursor: string | null}} ChargePage */
/** @typedef {number | string} Sum Money in the smallest unit, as digits where a number would be rounded. */
/** @typedef {{currency: string | null, revenue: Sum | null, goods: Sum | null, charges_to_return: number}} Revenue */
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
/** @typedef {{id: string, type: string, sale_id: string, bytes: number}} RefusedEvent */
/**
 * @typedef {{name: string, url: string, state: string, lag_seconds: number, failures: number, error: string | null,
 *   refused_event: RefusedEvent | null, skipped: number, gone: boolean}} Webhook
 */
/** @typedef {{item: string, quantity: number}} Line */
/**
 * An event leaves out most fields that are not set.
 * @typedef {object} EventTerms
 * @property {string} name
 * @property {Record<string, string>} metadata
 * @property {number} stock
 * @property {number} per_user_limit
 * @property {number} hold_seconds
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 * @property {boolean} paused
 * @property {(Item & {metadata?: Record<string, string>})[]} [items]
 * @property {Limit[]} [limits]
 * @property {number} [max_hold_seconds]
 * @property {number} [line_hold_seconds]
 * @property {boolean} [waiting_list]
 * @property {string} [early_starts_at]
 * @property {string} [draw_opens_at]
 * @property {string} [currency]
 * @property {number} [price]
 */
/**
 * @typedef {object} EventCharge
 * @property {string} reference
 * @property {string} status
 * @property {number} [amount]
 * @property {number} [amount_refunded]
 * @property {string} [decimal_amount]
 * @property {string} [decimal_amount_refunded]
 * @property {string} [currency] if it is not the sale's
 * @property {string} [code]
 */
/**
 * Each type of event has some of these.
 * @typedef {object} EventData
 * @property {string} [by]
 * @property {string} [source]
 * @property {string} [reason]
 * @property {number} [quantity]
 * @property {Line[]} [lines]
 * @property {number} [previous_quantity]
 * @property {Line[]} [previous_lines]
 * @property {number} [kept_quantity]
 * @property {Line[]} [kept_lines]
 * @property {string | null} [expires_at]
 * @property {string} [currency]
 * @property {number} [subtotal]
 * @property {EventCharge | null} [charge]
 * @property {boolean} [draw]
 * @property {boolean} [restock]
 * @property {boolean} [payment_failed]
 * @property {EventTerms} [terms]
 * @property {EventTerms["items"]} [items]
 * @property {number} [changed_items]
 * @property {boolean} [new_limits]
 * @property {number} [delta]
 * @property {number} [total]
 * @property {string} [item]
 */
/** @typedef {{id: string, position: string, type: string, time: string, data: EventData}} LoggedEvent */

export {};
