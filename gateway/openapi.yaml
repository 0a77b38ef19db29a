openapi: 3.0.3
info:
  title: flashsale
  version: "1"
  license: { name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0" }
  description: |
    Sells limited stock to a crowd, and never sells a unit twice.

    A body is read as UTF-8 JSON whatever its `Content-Type`, with or without a byte-order mark. It may not be compressed,
    and may be 1 MiB, or 8 MiB for the terms of a sale or an adjustment.
    An unknown or repeated field is refused. `null` for an optional field means its default. Length limits count
    bytes, and no text may hold NUL. Times are RFC 3339: any offset in, and UTC with six decimals out. Ids and cursors
    are opaque. Every `GET` also answers `HEAD`. A write takes its fields from the body, and one in the query is 422.
    The node also takes some other spellings that common libraries write, which docs/maintainers/gateway.md lists.
    Money is a whole number of the currency's smallest unit: 17999 is USD 179.99.

    Every error is an RFC 9457 problem with a stable `code`. Besides those listed, a method that a path lacks is
    405 `method_not_allowed`, and a fault in the node is 500 `internal_error`. Tolerate new fields, statuses, codes
    and event types.

    `x-roles` says who may call an operation. A node without keys treats every caller as an admin.

    The manual's docs/api.md has the rules that span routes: statuses, retries, refusals, access and limits.
servers:
  - url: /
security:
  - bearer: []
tags:
  - name: Sales
  - name: Reservations
  - name: Reports
  - name: Operations

paths:
  /v1/sales:
    get:
      operationId: listSales
      summary: List the sales
      tags: [Sales]
      x-roles: [shop, analyst, admin]
      parameters:
        - $ref: "#/components/parameters/brief"
        - $ref: "#/components/parameters/pageSize"
        - $ref: "#/components/parameters/cursor"
        - name: q
          in: query
          description: Part of the id or the name, in any case. Spaces around it are ignored.
          allowEmptyValue: true
          schema: { type: string }
        - name: order
          in: query
          description: By creation. Left out, the oldest comes first.
          allowEmptyValue: true
          schema: { type: string, enum: [oldest, newest] }
      responses:
        "200":
          description: A page of sales, in a stable order.
          content: { application/json: { schema: { $ref: "#/components/schemas/SalePage" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    put:
      operationId: createSale
      summary: Create a sale
      description: >-
        Safe to repeat: the answer is 200 if the terms mean the same once defaults are filled in, and otherwise 409
        `sale_exists`. If a crash interrupts a long list of items, the sale does not exist until you repeat the request.
      tags: [Sales]
      x-roles: [admin]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Terms" } } }
      responses:
        "200":
          description: The sale had been created with these terms. This is how it now stands.
          content: { application/json: { schema: { $ref: "#/components/schemas/Sale" } } }
        "201":
          description: The new sale.
          content: { application/json: { schema: { $ref: "#/components/schemas/Sale" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }
    get:
      operationId: readSale
      summary: Read a sale
      tags: [Sales]
      x-roles: [shop, analyst, admin]
      parameters:
        - $ref: "#/components/parameters/brief"
      responses:
        "200":
          description: The sale as it now stands.
          headers:
            Terms-Version: { required: true, description: "It changes whenever the terms or the items do.", schema: { type: integer } }
          content: { application/json: { schema: { $ref: "#/components/schemas/Sale" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }
    patch:
      operationId: changeTerms
      summary: Change a sale's terms
      description: >-
        A change applies to later requests, and takes nothing back: a buyer who is above a lowered limit keeps their units, and
        may still swap them or give them back. Once the sale is drawn, a change of `starts_at` or `draw_opens_at` is 409
        `already_drawn`.
      tags: [Sales]
      x-roles: [admin]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/TermsPatch" } } }
      responses:
        "200": { $ref: "#/components/responses/ChangedSale" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }
    delete:
      operationId: purgeSale
      summary: Remove a sale for good
      description: >-
        A purge cannot be undone, so export the sale's events first if you need them. Only a `SalePurged` event stays. The
        request is refused with 409 `sale_in_use` unless the sale has ended and has no holds. Afterwards the sale's routes, its
        reservations, payment notices for them, lists with its `sale_id`, a new sale with its id and a repeat of this request
        are all 410 `gone`. Another node's stock route may trail by a moment.
      tags: [Sales]
      x-roles: [admin]
      responses:
        "202":
          description: The sale is gone. Its events and rows are removed in the background.
          content: { application/json: { schema: { $ref: "#/components/schemas/Purging" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/pause:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    post:
      operationId: pauseSale
      summary: Stop new purchases for now
      description: >-
        Holds can still be confirmed. A paused sale makes no draw and serves no entries. Safe to repeat.
      tags: [Sales]
      x-roles: [admin]
      responses:
        "200": { $ref: "#/components/responses/ChangedSale" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/resume:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    post:
      operationId: resumeSale
      summary: Take purchases again after a pause
      description: "Safe to repeat."
      tags: [Sales]
      x-roles: [admin]
      responses:
        "200": { $ref: "#/components/responses/ChangedSale" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/end:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    post:
      operationId: endSale
      summary: End a sale now
      description: >-
        Sets `ends_at` to the present, unless it is earlier. The sale stays ended, whatever a node's clock says, until a `PATCH`
        changes `ends_at`. Holds can still be confirmed, and entries that still wait become `unserved`. A sale that ends before
        its start is never drawn. Safe to repeat.
      tags: [Sales]
      x-roles: [admin]
      responses:
        "200": { $ref: "#/components/responses/ChangedSale" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/adjustments:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    post:
      operationId: adjustStock
      summary: Add or withdraw stock
      description: >-
        Either all `lines` are applied, or none. Added units go to the waiting list first, but a withdrawal goes ahead of it.
        Withdrawing more than is free is 409 `insufficient_stock`. An idempotency key must be unique within the sale.
      tags: [Sales]
      x-roles: [admin]
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Adjustment" } } }
      responses:
        "200":
          description: The total after this adjustment.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content: { application/json: { schema: { $ref: "#/components/schemas/Total" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/stock:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: readStock
      summary: Read a sale's stock
      description: >-
        Anyone may read this from the moment that the sale is created, so the terms in it are public; `metadata` is never shown.
        The figures trail purchases slightly. Any cache, such as a CDN, may keep the answer for a second, and its `ETag` is the
        same on every node. For a countdown, take the server's time from the `Date` header, plus `Age` if a cache has added one.
      tags: [Sales]
      x-roles: [anyone]
      security: []
      parameters:
        - $ref: "#/components/parameters/brief"
        - $ref: "#/components/parameters/shownItems"
        - { name: If-None-Match, in: header, schema: { type: string } }
      responses:
        "200":
          description: The stock.
          headers:
            ETag: { required: true, schema: { type: string } }
            Cache-Control: { required: true, schema: { type: string, enum: ["public, max-age=1"] } }
          content: { application/json: { schema: { $ref: "#/components/schemas/Stock" } } }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/stock/live:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: streamStock
      summary: Watch a sale's stock
      tags: [Sales]
      x-roles: [anyone]
      security: []
      parameters:
        - $ref: "#/components/parameters/shownItems"
      responses:
        "200":
          description: >-
            Server-sent events without end, whose data is a Stock: one at once, then one for each change, at most
            10 a second. Messages of over 1,000 items come less often, down to one a second. A reader that falls behind skips
            to the latest message. A quiet stream gets a comment within 10 seconds, as a heartbeat.
          content: { text/event-stream: { schema: { type: string } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/draw:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: readDraw
      summary: Read the seed of a sale's draw
      description: >-
        Anyone may read this. It trails the log slightly. A sale without a draw has no seed and no entries.
      tags: [Sales]
      x-roles: [anyone]
      security: []
      responses:
        "200":
          description: The draw.
          content: { application/json: { schema: { $ref: "#/components/schemas/Draw" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }
    post:
      operationId: drawFromBeacon
      summary: Make a draw by beacon from its round's signature
      description: >-
        For a node that reaches no relay. A signature that does not verify for the draw's `beacon_round` is 422. A sale
        that is paused or has ended is 409. Sending the signature again changes nothing.
      tags: [Sales]
      x-roles: [admin]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/BeaconSignature" } } }
      responses:
        "200":
          description: The draw.
          content: { application/json: { schema: { $ref: "#/components/schemas/Draw" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/items/preview:
    post:
      operationId: previewItems
      summary: Read a CSV file of items
      description: >-
        The request changes nothing: create a sale with the answer's `items`, or send them as the `lines` of an adjustment. Bad
        rows are part of a 200. A file with no known header, or with over 10,000 items, is 422, and a file over 16 MiB is 413.
      tags: [Sales]
      x-roles: [admin]
      parameters:
        - { name: currency, in: query, allowEmptyValue: true, description: "The new sale's, in which prices are read.", schema: { $ref: "#/components/schemas/Currency" } }
        - { name: price, in: query, allowEmptyValue: true, description: "The new sale's own. With it, a row may have none.", schema: { $ref: "#/components/schemas/Price" } }
        - name: sale_id
          in: query
          description: "For a restock. Only ids and stock are read, and an id that the sale lacks makes a bad row."
          allowEmptyValue: true
          schema: { $ref: "#/components/schemas/SaleId" }
        - name: column
          in: query
          description: "A column and its header, such as `id=Barcode`. An empty header leaves the column out."
          schema: { type: array, items: { type: string, pattern: "^(id|stock|name|price|per_user_limit)=" } }
      requestBody:
        required: true
        content: { text/csv: { schema: { type: string, format: binary }, example: "id,stock\nS,5\nM,8\n" } }
      responses:
        "200":
          description: What was read.
          content: { application/json: { schema: { $ref: "#/components/schemas/ItemFile" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/segments:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: readSegments
      summary: See where a sale's stock lies
      tags: [Sales]
      x-roles: [shop, analyst, admin]
      responses:
        "200":
          description: The stock of the pool and of each segment.
          content: { application/json: { schema: { $ref: "#/components/schemas/Segments" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/activity:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: readActivity
      summary: Count this node's answers to a sale's purchases
      tags: [Sales]
      x-roles: [shop, analyst, admin]
      responses:
        "200":
          description: Running counts of valid purchases, replays aside. They start again when the node does.
          content: { application/json: { schema: { $ref: "#/components/schemas/Activity" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/revenue:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: readRevenue
      summary: Read a sale's revenue
      description: >-
        The sums trail the log slightly. The audit has the same sums, counted from the log.
      tags: [Reports]
      x-roles: [shop, analyst, admin]
      responses:
        "200":
          description: The sale's sums.
          content: { application/json: { schema: { $ref: "#/components/schemas/Revenue" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/demand:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: readDemand
      summary: Count the purchases that were turned away
      description: >-
        Counts attempts for all nodes together and across restarts, so a buyer who tries three times counts three times. The
        codes are `sold_out`, `limit_reached`, `too_many_holds`, `line_full`, `not_started`, `ended`, `paused`, `rate_limited`,
        `busy` and `outcome_unknown`. Invalid requests are not counted, nor are requests that the gateway refuses under its
        limits on connections and batches. Each node logs its counts every 5 seconds, so they trail by that much, and a crash
        may lose that much.
      tags: [Reports]
      x-roles: [shop, analyst, admin]
      parameters:
        - $ref: "#/components/parameters/brief"
        - { name: item, in: query, description: "List only these in `items`. An item that the sale lacks is 422.", schema: { type: array, items: { type: string } } }
      responses:
        "200":
          description: The refusals, by code.
          content: { application/json: { schema: { $ref: "#/components/schemas/Demand" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/reservations:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: listReservations
      summary: List one buyer's reservations
      description: >-
        All of the buyer's reservations in this sale, newest first, whatever their status. The answer is always current.
      tags: [Reservations]
      x-roles: [buyer, shop, admin]
      parameters:
        - name: user_id
          in: query
          description: "Required, except with a buyer's token, where it defaults to `sub`."
          schema: { type: string, minLength: 1, maxLength: 128 }
        - $ref: "#/components/parameters/pageSize"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of reservations.
          content: { application/json: { schema: { $ref: "#/components/schemas/ReservationPage" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "422": { $ref: "#/components/responses/Invalid" }
        "429": { $ref: "#/components/responses/RateLimited" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }
    post:
      operationId: reserve
      summary: Hold units, buy them outright, or wait for them
      description: >-
        A purchase that fails is refused with the first that applies of 409 `ended`, `paused`, `not_started`, `too_many_holds`,
        `limit_reached` and `sold_out`. `too_many_holds` applies only to a buyer's token, once 20 of the buyer's reservations in
        the sale are cancelled, expired or unserved. With `wait`, the purchase may become an entry, whose status is `waiting`,
        or be 409 `line_full`. An idempotency key belongs to one buyer in one sale. Refusals are not remembered.
      tags: [Reservations]
      x-roles: [buyer, shop, admin]
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Purchase" } } }
      responses:
        "201":
          description: The reservation, which is durable. For a repeated key, the same one as it now stands.
          headers:
            Idempotent-Replayed: { $ref: "#/components/headers/Replayed" }
          content: { application/json: { schema: { $ref: "#/components/schemas/Reservation" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "429": { $ref: "#/components/responses/RateLimited" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/reservations/batch:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    post:
      operationId: reserveBatch
      summary: Make up to 1,000 independent purchases
      description: >-
        A purchase that is invalid or refused gets its own result, and the others go ahead. For the last units, coming earlier
        in the list is no advantage. Idempotency keys are shared with the single route, and an `Idempotency-Key` header is 422.
      tags: [Reservations]
      x-roles: [shop, admin]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Batch" } } }
      responses:
        "200":
          description: A result for each purchase, in order.
          content: { application/json: { schema: { $ref: "#/components/schemas/Results" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/reservations/{id}:
    parameters:
      - $ref: "#/components/parameters/reservationInPath"
    get:
      operationId: readReservation
      summary: Read a reservation
      description: >-
        The answer is always current: a hold is `expired` from its `expires_at` on. To a buyer, another buyer's reservation is
        404.
      tags: [Reservations]
      x-roles: [buyer, shop, admin]
      responses:
        "200": { $ref: "#/components/responses/OneReservation" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "429": { $ref: "#/components/responses/RateLimited" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }
    patch:
      operationId: changeHold
      summary: Give a hold other items or quantities
      description: >-
        The change is all or nothing, and `expires_at` stays. Taking more of an item is refused as a purchase would be, and
        leaves the hold as it was; giving units back always works. A buyer can change a hold until it is confirmed, so say what
        you charged for when you report the payment. A reservation that is not held is 409 `hold_expired` or `wrong_status`.
        Safe to repeat.
      tags: [Reservations]
      x-roles: [buyer, shop, admin]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/HoldChange" } } }
      responses:
        "200": { $ref: "#/components/responses/OneReservation" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "429": { $ref: "#/components/responses/RateLimited" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/reservations/{id}/confirm:
    parameters:
      - $ref: "#/components/parameters/reservationInPath"
    post:
      operationId: confirm
      summary: Turn a hold into a sale
      description: "Safe to repeat. Refused with 409 `hold_expired`, `wrong_status`, `reference_mismatch` or `payment_mismatch`."
      tags: [Reservations]
      x-roles: [shop, admin]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Confirmation" } } }
      responses:
        "200": { $ref: "#/components/responses/OneReservation" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/reservations/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/reservationInPath"
    post:
      operationId: cancel
      summary: Give up a hold, or leave the waiting list
      description: "Safe to repeat. A confirmed reservation is 409 `wrong_status`."
      tags: [Reservations]
      x-roles: [buyer, shop, admin]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Cancellation" } } }
      responses:
        "200": { $ref: "#/components/responses/OneReservation" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "429": { $ref: "#/components/responses/RateLimited" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/reservations/{id}/refund:
    parameters:
      - $ref: "#/components/parameters/reservationInPath"
    post:
      operationId: refund
      summary: Refund an order, or some of its units
      description: >-
        This takes back units, and changes no charge: report money that has gone back to `POST /v1/payments`. A refund that
        names its units needs an `Idempotency-Key`, and a repeat gets the reservation as it stands. After a partial refund the
        reservation stays `confirmed`, and `quantity` and `lines` are what the buyer keeps. Refunding all that is left makes it
        `refunded`, and leaves `quantity` and `lines` as they were. Naming more than is left is 409 `exceeds_order`. A
        reservation that was never confirmed is 409 `wrong_status`, and so is `restock` false for units that are back on sale.
      tags: [Reservations]
      x-roles: [shop, admin]
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Refund" } } }
      responses:
        "200": { $ref: "#/components/responses/OneReservation" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/reservations/{id}/extend:
    parameters:
      - $ref: "#/components/parameters/reservationInPath"
    post:
      operationId: extend
      summary: Make a hold last longer
      description: "It never shortens a hold. Refused with 409 `hold_expired` or `wrong_status`."
      tags: [Reservations]
      x-roles: [shop, admin]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Extension" } } }
      responses:
        "200": { $ref: "#/components/responses/OneReservation" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/payments:
    get:
      operationId: listPayments
      summary: List the charges
      description: "A row for each charge. The shop owes its buyers those that are `to_return`. The list may be some seconds behind."
      tags: [Reports]
      x-roles: [shop, analyst, admin]
      parameters:
        - $ref: "#/components/parameters/saleFilter"
        - { name: reservation_id, in: query, schema: { type: string, minLength: 1 } }
        - { name: reference, in: query, schema: { type: string, minLength: 1, maxLength: 128 } }
        - name: status
          in: query
          allowEmptyValue: true
          schema: { type: string, enum: [accepted, refunded, to_return, returned, ""] }
        - $ref: "#/components/parameters/pageSize"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of charges, oldest first.
          content: { application/json: { schema: { $ref: "#/components/schemas/PaymentPage" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }
    post:
      operationId: reportPayment
      summary: Report what became of a payment
      description: >-
        It does what the same message does on Kafka. Notices may come late, twice or in any order. Go by the answer's
        `status`: a late `paid` for an order that has been refunded is 200 too. A `paid` that is refused with 409
        (`hold_expired`, `wrong_status`, `reference_mismatch` or `payment_mismatch`) is listed as a charge to return.
        A `refunded` for an unknown charge of an order that another has paid is recorded, and is 409 `reference_mismatch`.
      tags: [Reservations]
      x-roles: [shop, admin]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Payment" } } }
      responses:
        "200": { $ref: "#/components/responses/OneReservation" }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/orders:
    get:
      operationId: listOrders
      summary: Search the order table
      description: A row for each reservation. The table may be some seconds behind at a sale's peak.
      tags: [Reports]
      x-roles: [shop, analyst, admin]
      parameters:
        - $ref: "#/components/parameters/saleFilter"
        - { name: user_id, in: query, schema: { type: string, minLength: 1, maxLength: 128 } }
        - name: status
          in: query
          allowEmptyValue: true
          schema: { type: string, enum: [held, confirmed, cancelled, expired, refunded, waiting, unserved, ""] }
        - $ref: "#/components/parameters/pageSize"
        - $ref: "#/components/parameters/cursor"
        - { name: id, in: query, description: The reservation's., schema: { type: string, minLength: 1 } }
        - name: reference
          in: query
          description: "The order's `reference`, or its `payment_reference`."
          schema: { type: string, minLength: 1, maxLength: 128 }
        - name: item
          in: query
          description: An item that the order has, or had when it ended.
          allowEmptyValue: true
          schema: { type: string, maxLength: 128 }
        - name: order
          in: query
          description: >-
            Orders are listed by sale, in order of creation, and within a sale in roughly the order of purchase. `newest`
            reverses that.
          allowEmptyValue: true
          schema: { type: string, enum: [oldest, newest, ""], default: oldest }
        - { name: ahead, in: query, description: "Gives each order that waits its `ahead`.", schema: { type: boolean } }
      responses:
        "200":
          description: A page of orders, in a stable order.
          content: { application/json: { schema: { $ref: "#/components/schemas/OrderPage" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "410": { $ref: "#/components/responses/Gone" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/events:
    get:
      operationId: streamEvents
      summary: Read or follow the event log
      tags: [Reports]
      x-roles: [analyst, admin]
      parameters:
        - $ref: "#/components/parameters/saleFilter"
        - name: reservation_id
          in: query
          description: "Only this reservation's events, or `SalePurged` once they have been purged."
          schema: { type: string, minLength: 1 }
        - name: user_id
          in: query
          description: "Only this buyer's events, or `SalePurged` once they have been purged. It needs `sale_id`."
          schema: { type: string, minLength: 1 }
        - name: after
          in: query
          description: "Start after the event with this `position`. A position from another log is 409 `cursor_invalid`, as may be one from before a copy."
          allowEmptyValue: true
          schema: { type: string }
        - name: types
          in: query
          description: "Only events of these types, separated by commas, such as `StockReserved,ReservationConfirmed`. An unknown name is 422."
          allowEmptyValue: true
          schema: { type: string }
        - name: follow
          in: query
          description: Wait for more events, without end.
          allowEmptyValue: true
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: >-
            JSON Lines in the log's order, each an Event. Without `follow`, the body ends where the log ended when the request
            arrived. Blank lines are heartbeats, sent within 10 seconds of quiet. A failure or a shutdown cuts the connection
            before the last chunk, or resets it under HTTP/1.0, so a body that ends properly is complete. The type is
            `text/x-ndjson` only if `Accept` begins with that.
          # Generators take the first.
          content:
            text/x-ndjson: { schema: { type: string } }
            application/x-ndjson: { schema: { type: string } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "500": { $ref: "#/components/responses/Failed" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/sales/{sale}/audit:
    parameters:
      - $ref: "#/components/parameters/saleInPath"
    get:
      operationId: audit
      summary: Check a sale and its views against the log
      tags: [Reports]
      x-roles: [analyst, admin]
      responses:
        "200":
          description: The findings, if any, and the totals of the log.
          content: { application/json: { schema: { $ref: "#/components/schemas/Audit" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "410": { $ref: "#/components/responses/Gone" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/projections:
    get:
      operationId: listProjections
      summary: See how far the views have got
      tags: [Operations]
      x-roles: [analyst, admin]
      responses:
        "200":
          description: Each projection's state.
          content: { application/json: { schema: { $ref: "#/components/schemas/Projections" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/webhooks:
    get:
      operationId: listWebhooks
      summary: See how delivery to the webhooks stands
      tags: [Operations]
      x-roles: [analyst, admin]
      responses:
        "200":
          description: One entry for each URL that the log knows, whichever node delivers to it.
          content: { application/json: { schema: { $ref: "#/components/schemas/WebhookList" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/webhooks/{name}/skip:
    post:
      operationId: skipWebhookEvent
      summary: Pass over the one event that a receiver keeps refusing
      description: >-
        The receiver never gets that event. Any node takes this, and logs who asked. It is 409 `wrong_status` if no single event is
        refused, which can take 6 seconds to tell.
      tags: [Operations]
      x-roles: [admin]
      parameters:
        - { name: name, in: path, required: true, description: "A webhook's `name`, or `kafka` for the relay.", schema: { type: string } }
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Skip" } } }
      responses:
        "200":
          description: The event that was passed over.
          content: { application/json: { schema: { $ref: "#/components/schemas/Skipped" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/webhooks/{name}/forget:
    post:
      operationId: forgetWebhook
      summary: Drop a URL that is no longer used, so that no purge waits for it
      description: >-
        Any node takes this. It is 409 `wrong_status` while a running node has the URL, unless the receiver's last answer was
        410 Gone.
      tags: [Operations]
      x-roles: [admin]
      parameters:
        - { name: name, in: path, required: true, description: "A webhook's `name`, or `kafka` for the relay.", schema: { type: string } }
      responses:
        "200":
          description: The webhooks that are left.
          content: { application/json: { schema: { $ref: "#/components/schemas/WebhookList" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/projections/{name}/rebuild:
    post:
      operationId: rebuild
      summary: Rebuild a view while the old one goes on serving
      tags: [Operations]
      x-roles: [admin]
      parameters:
        - { name: name, in: path, required: true, schema: { type: string, enum: [orders, stock] } }
      responses:
        "202":
          description: "It has been asked for. `GET /v1/projections` shows `rebuild` until it has ended."
          content: { application/json: { schema: { $ref: "#/components/schemas/Rebuilding" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/me:
    get:
      operationId: readCaller
      summary: See what a key or token may do
      tags: [Operations]
      x-roles: [buyer, shop, analyst, admin]
      responses:
        "200":
          description: The caller's roles.
          content: { application/json: { schema: { $ref: "#/components/schemas/Caller" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "429": { $ref: "#/components/responses/RateLimited" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /v1/log/recovered:
    post:
      operationId: endRecovery
      summary: End the recovery of a backup
      description: >-
        Every node then sells, also after a restart, and the holds whose time has run out expire. It changes nothing in a
        log that is not being recovered.
      tags: [Operations]
      x-roles: [admin]
      responses:
        "200":
          description: The log's format and standing.
          content: { application/json: { schema: { $ref: "#/components/schemas/LogFormat" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "409": { $ref: "#/components/responses/Conflict" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "422": { $ref: "#/components/responses/Invalid" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/log:
    get:
      operationId: readLogFormat
      summary: See the format of the event log, and whether it is being recovered
      description: An empty log gives the format that it will take with its first sale.
      tags: [Operations]
      x-roles: [shop, analyst, admin]
      responses:
        "200":
          description: The log's format and standing.
          content: { application/json: { schema: { $ref: "#/components/schemas/LogFormat" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /healthz:
    get:
      operationId: health
      summary: See that the process answers
      tags: [Operations]
      x-roles: [anyone]
      security: []
      responses:
        "200":
          description: The process answers.
          content:
            application/json:
              schema: { type: object, required: [ok], properties: { ok: { type: boolean } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /readyz:
    get:
      operationId: readiness
      summary: See whether the node can sell
      description: "If a vital check fails, the answer is 503 `busy`, and the problem has `ready` and `checks` too."
      tags: [Operations]
      x-roles: [anyone]
      security: []
      responses:
        "200":
          description: No vital check fails.
          content: { application/json: { schema: { $ref: "#/components/schemas/Readiness" } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /metrics:
    get:
      operationId: readMetrics
      summary: Read the metrics
      description: >-
        The gateway's own metrics are `flashsale_http_requests_total` (by `route`, and by `code`, which is a refusal's or `ok`),
        `flashsale_http_request_duration_seconds` (by `route`), `flashsale_http_purchases_total` (by `outcome`: `reserved`,
        `entered`, `replayed` or a refusal's code, for each valid purchase, also in a batch), `flashsale_http_connections`,
        `flashsale_http_streams` and `flashsale_http_large_body_bytes`.
      tags: [Operations]
      x-roles: [analyst, admin]
      responses:
        "200":
          description: Prometheus's text format.
          content: { text/plain: { schema: { type: string } } }
        "400": { $ref: "#/components/responses/Malformed" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /openapi.yaml:
    get:
      operationId: readDescription
      summary: Read this description
      tags: [Operations]
      x-roles: [anyone]
      security: []
      responses:
        "200":
          description: "OpenAPI 3.0. The type is `text/yaml` only if `Accept` begins with that."
          content: { text/yaml: { schema: { type: string } }, application/yaml: {} }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /:
    get:
      operationId: readDashboard
      summary: Open the dashboard
      tags: [Operations]
      x-roles: [anyone]
      security: []
      responses:
        "200":
          description: Its page.
          content: { text/html: { schema: { type: string } } }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /ui/{file}:
    get:
      operationId: readDashboardFile
      summary: Read a file of the dashboard, or the sample product page
      tags: [Operations]
      x-roles: [anyone]
      security: []
      parameters:
        - { name: file, in: path, required: true, schema: { type: string, minLength: 1 }, example: product.html }
      responses:
        "200":
          description: The file.
          content: { text/html: { schema: { type: string } }, "*/*": {} }
        "304": { $ref: "#/components/responses/NotModified" }
        "400": { $ref: "#/components/responses/Malformed" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "408": { $ref: "#/components/responses/TooSlow" }
        "431": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: >-
        An admin, shop or analyst key, or a buyer's token. A token is a JWT signed with HS256, HS384 or HS512. It needs `sub`,
        `aud` `flashsale`, and `exp` in seconds. It may have `nbf`, up to a minute ahead of the node's clock; a `sales` list,
        outside which it gets 403; `early: true` for early access; and a `weight` for draws, from 1 to 16. With any other
        `weight`, a purchase with `wait` is 422. Pages of other origins may send any header, and can read `Date`, `Age`,
        `Retry-After` and `Idempotent-Replayed`.

  # oapi-codegen makes a type of each name here, so none may be a schema's too.
  parameters:
    brief:
      name: brief
      in: query
      description: "Leave out the items, and give `limits` as empty. The counts and `state` are still the whole sale's. With `item` it is 422."
      allowEmptyValue: true
      schema: { type: boolean, default: false }
    shownItems:
      name: item
      in: query
      description: >-
        Only these items; repeat the parameter for several. The counts, `state` and `limits` are then those of these items
        together, and a purchase of another item changes no `ETag` and sends no message. Use it for any page of a large sale. An
        item that the sale lacks is 422.
      schema: { type: array, items: { type: string } }
    saleInPath:
      { name: sale, in: path, required: true, schema: { $ref: "#/components/schemas/SaleId" }, example: sneakers }
    reservationInPath:
      { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/ReservationId" } }
    saleFilter:
      { name: sale_id, in: query, allowEmptyValue: true, schema: { type: string, pattern: "^[A-Za-z0-9_-]{0,64}$" } }
    pageSize:
      { name: limit, in: query, allowEmptyValue: true, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
    cursor:
      name: cursor
      in: query
      description: "The `next_cursor` of the page before."
      allowEmptyValue: true
      schema: { type: string, maxLength: 256 }
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: >-
        1 to 255 bytes, bare or in double quotes. A repeat with the same key does not act again. A repeat with another body is
        422 `idempotency_key_reused`.
      schema: { type: string, minLength: 1 }

  headers:
    Replayed:
      description: Present if the key had been used before.
      schema: { type: string, enum: ["true"] }
    RetryAfter:
      description: Seconds to wait.
      required: true
      schema: { type: integer, minimum: 1 }

  responses:
    OneReservation:
      description: The reservation as it now stands.
      content: { application/json: { schema: { $ref: "#/components/schemas/Reservation" } } }
    ChangedSale:
      description: Every segment obeys the new terms.
      content: { application/json: { schema: { $ref: "#/components/schemas/Sale" } } }
    NotModified:
      description: "Nothing has changed since the `ETag` in `If-None-Match`."
    Malformed:
      description: "`malformed_request`: it is not HTTP, or the body is not UTF-8 JSON, or is nested over 32 deep."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    Unauthenticated:
      description: "`unauthenticated`: the key or token is missing, unknown or expired."
      headers:
        WWW-Authenticate: { required: true, schema: { type: string } }
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    Forbidden:
      description: "`forbidden`: the role may not do this, or a node without keys was sent a foreign `Host` or `Origin`."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    NotFound:
      description: "`not_found`."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    TooSlow:
      description: "`request_timeout`: the request took over 15 seconds to arrive."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    Conflict:
      description: >-
        `sold_out`, `limit_reached`, `not_started`, `ended`, `paused`, `hold_expired`, `wrong_status`,
        `reference_mismatch`, `payment_mismatch`, `exceeds_order`, `sale_exists`, `insufficient_stock`, `cursor_invalid`,
        `already_drawn`, `line_full`, `too_many_holds` or `sale_in_use`.
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    Gone:
      description: "`gone`: the sale has been purged."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    TooLarge:
      description: "`too_large`: the body is over the route's limit, which is mostly 1 MiB, or over 4 KiB from a buyer (413), or the URL and headers are over 32 KiB (431)."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    Invalid:
      description: "`invalid_request`, whose detail names the field, or `idempotency_key_reused`."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    RateLimited:
      description: "`rate_limited`: this buyer is sending too many requests."
      headers:
        Retry-After: { $ref: "#/components/headers/RetryAfter" }
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    Failed:
      description: >-
        `log_damaged`: an event stream of this sale was deleted or truncated in the store. The detail names the stream,
        and other sales are unaffected. Or `internal_error`: a fault in the node, and the outcome is unknown.
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    Unavailable:
      description: "`busy`: nothing was taken. Or `outcome_unknown`: send it again with the same key."
      headers:
        Retry-After: { $ref: "#/components/headers/RetryAfter" }
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }

  # For the sake of generated clients, which scripts/clients tries:
  # - No field of a request has a default. Some would send it unasked, and some would require the field.
  # - No name begins with New, as Go's constructors do.
  # - An object with a list of its own name has a title, or openapi-python-client has one variable for both.
  schemas:
    SaleId: { type: string, pattern: "^[A-Za-z0-9_-]{1,64}$" }
    ReservationId: { type: string, pattern: "^[A-Za-z0-9._~-]{1,128}$" }
    Count: { type: integer, format: int64, minimum: 0 }
    Time: { type: string, format: date-time }
    OptionalTime: { type: string, format: date-time, nullable: true }
    Name: { type: string, nullable: true, maxLength: 256, pattern: '^[^\x00]*$' }
    Reference:
      description: The shop's order or payment number. Empty is none.
      type: string
      nullable: true
      maxLength: 128
      pattern: '^[^\x00]*$'
    Metadata:
      description: Your own strings, such as a SKU. Keys and values may total 1,024 bytes. They stay in the log until the sale is purged, and buyers never see them.
      type: object
      nullable: true
      additionalProperties: { type: string, maxLength: 1024, pattern: '^[^\x00]*$' }
    WholeMetadata:
      description: All the metadata, in place of what there was.
      type: object
      additionalProperties: { type: string, maxLength: 1024, pattern: '^[^\x00]*$' }
    UserId:
      description: >-
        Text without control characters, or an integer in plain digits: 42 and "42" are one buyer. It is logged
        as sent, so use a pseudonym. Required, except with a buyer's token, where it defaults to `sub`.
      anyOf:
        - { type: string, nullable: true, minLength: 1, maxLength: 128, pattern: '^[^\x00-\x1f\x7f-\x9f]+$' }
        - { type: integer }
    Quantity: { type: integer, nullable: true, minimum: 1, maximum: 1000000 }
    Currency: { type: string, pattern: "^[A-Za-z]{3}$", description: "An ISO 4217 code in either case. It is set when the sale is created." }
    Price: { type: integer, format: int64, minimum: 0, maximum: 1000000000000, description: "Of one unit, in the currency's smallest unit." }
    Amount: { type: integer, format: int64, minimum: 0, maximum: 9007199254740991, description: "In the currency's smallest unit." }
    PaymentReference:
      description: "The charge that pays for an outright sale. It needs `confirm`, and cannot go with `wait`."
      type: string
      maxLength: 128
      pattern: '^[^\x00]*$'
    ItemId:
      description: 'Text without control characters, such as `US 9.5`, or an integer in plain digits: 42 and "42" are one item.'
      anyOf:
        - { type: string, minLength: 1, maxLength: 128, pattern: '^[^\x00-\x1f\x7f-\x9f]+$' }
        - { type: integer }
    CartLine:
      description: >-
        `quantity` is 1 if it is left out. `unit_price` is ignored, so that a reservation's own lines can be sent back,
        but a purchase refuses it.
      type: object
      additionalProperties: false
      required: [item]
      properties:
        item: { $ref: "#/components/schemas/ItemId" }
        quantity: { $ref: "#/components/schemas/Quantity" }
        unit_price: { $ref: "#/components/schemas/Price" }
    Cart:
      description: >-
        In place of `item` and `quantity`. Cart lines for one item are summed, their order means nothing, and their quantities
        may total 1,000,000.
      type: array
      minItems: 1
      maxItems: 20
      items: { $ref: "#/components/schemas/CartLine" }
    ItemTerms:
      description: >-
        An item's own limit and window apply beside the sale's, so they can only narrow them. A cart with an item outside its
        window is refused whole. Early access does not move an item's start, and a retake obeys the item's limit but not its
        window. Entries for an item are served only while it is open, and become `unserved` when it ends. An open draw also
        takes entries for items that start later.
      type: object
      additionalProperties: false
      required: [id, stock]
      properties:
        id: { $ref: "#/components/schemas/ItemId" }
        stock: { type: integer, minimum: 0, maximum: 1000000000 }
        name: { $ref: "#/components/schemas/Name" }
        metadata: { $ref: "#/components/schemas/Metadata" }
        price: { $ref: "#/components/schemas/Price" }
        per_user_limit: { $ref: "#/components/schemas/ItemLimit" }
        starts_at: { $ref: "#/components/schemas/OptionalTime" }
        ends_at: { $ref: "#/components/schemas/OptionalTime" }
    ItemLimit:
      description: "The most that one buyer may have of this item; 0 is none of its own. The sale's limits bind too."
      type: integer
      format: int64
      minimum: 0
      maximum: 1000000000
    ItemTermsList:
      description: In place of `stock`, which is their sum. They keep this order.
      type: array
      minItems: 1
      maxItems: 10000
      items: { $ref: "#/components/schemas/ItemTerms" }
    ItemPatch:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: { $ref: "#/components/schemas/ItemId" }
        name: { type: string, maxLength: 256, pattern: '^[^\x00]*$' }
        metadata: { allOf: [{ $ref: "#/components/schemas/WholeMetadata" }] }
        stock: { type: integer, minimum: 0, maximum: 1000000000, description: "Only what the terms have, or 0 for a new item." }
        price: { $ref: "#/components/schemas/Price" }
        per_user_limit: { $ref: "#/components/schemas/ItemLimit" }
        starts_at: { $ref: "#/components/schemas/Time" }
        ends_at: { $ref: "#/components/schemas/Time" }
        clear_starts_at: { type: boolean, description: "True removes the item's own start." }
        clear_ends_at: { type: boolean, description: "True removes the item's own end." }
    ItemPatches:
      description: >-
        Each changes the item with its id, or adds an item with no stock at the end. Items cannot be removed, and a sale that
        was created without items cannot gain any.
      type: array
      maxItems: 10000
      items: { $ref: "#/components/schemas/ItemPatch" }
    LimitTerms:
      description: The most that one buyer may have of these items together.
      type: object
      additionalProperties: false
      required: [items, per_user]
      properties:
        items: { type: array, minItems: 1, maxItems: 10000, items: { $ref: "#/components/schemas/ItemId" } }
        per_user: { type: integer, minimum: 1, maximum: 1000000000 }
    LimitTermsList:
      description: All the limits beside `per_user_limit`.
      type: array
      maxItems: 64
      items: { $ref: "#/components/schemas/LimitTerms" }
    MaxHoldSeconds:
      description: How long `extend` can make a hold in all; at least `hold_seconds`. Without it, three times the longer of `hold_seconds` and `line_hold_seconds`.
      type: integer
      minimum: 1
      maximum: 94608000
    Early: { type: boolean, description: "True lets the purchase in from `early_starts_at` on." }
    Recovery:
      type: boolean
      description: >-
        For admins, while the log is being recovered: the purchase makes good what the backup lacks, and is taken whatever the
        sale's state, ahead of any waiting list. It cannot go with `wait`. At any other time it is 409 `wrong_status`.
    Wait:
      description: >-
        True joins the waiting list where the answer would be `sold_out`, or enters the draw while it is open. An `early`
        purchase buys if it can, and otherwise enters the draw. A cart of several items is 422. In a sale without a waiting
        list, it changes nothing.
      type: boolean
    Weight:
      description: >-
        With `wait`: multiplies the entry's odds in the draw, where it ranks by the lowest of that many hashes. Left out, 1.
        For a purchase that enters no draw it changes nothing.
      type: integer
      minimum: 1
      maximum: 16
    WaitingList: { type: boolean, description: "True lets a purchase wait for stock. Turning it off stops new entries only." }
    DrawOpensAt:
      description: >-
        From this time until `starts_at`, which it needs, purchases may enter a draw. It turns `waiting_list` on, and a new sale
        may not set that to false. A new draw's `starts_at` must be still to come.
      type: string
      format: date-time
    DrawBeacon:
      description: >-
        True takes the draw's seed from drand's public chain quicknet. It can be set only when the sale gets its draw.
        `starts_at` can then change only while the old time and the new are both over a minute away.
      type: boolean
    LineHoldSeconds:
      description: The hold that a served entry gets. Without it, `hold_seconds`.
      type: integer
      minimum: 1
      maximum: 31536000
    Outright: { type: boolean, nullable: true, description: "True buys outright, with no hold." }
    NextCursor: { type: string, nullable: true, description: Null on the last page. }

    # Here and below, allOf keeps a generated Java client from starting with an empty list or map, and sending it.
    Terms:
      description: >-
        A sale needs either `stock` or `items`. With a `currency`, every item needs a price, which is its own or else the
        sale's; a `price` needs a `currency`. `ends_at` must follow `starts_at`. `early_starts_at` must come before `starts_at`,
        and between the two only purchases marked `early` are taken. `stock`, `segments` and `currency` cannot be changed later.
      type: object
      additionalProperties: false
      properties:
        stock: { type: integer, minimum: 0, maximum: 1000000000 }
        name: { $ref: "#/components/schemas/Name" }
        metadata: { $ref: "#/components/schemas/Metadata" }
        segments: { type: integer, nullable: true, minimum: 1, maximum: 256, description: "How many parts of the stock sell in parallel. The default is 10." }
        per_user_limit:
          { type: integer, nullable: true, minimum: 0, maximum: 1000000000, description: "The most that one buyer may have, of all items together. The default is 1, and 0 is no limit." }
        hold_seconds: { type: integer, nullable: true, minimum: 1, maximum: 31536000, description: "How long an unpaid hold lasts. The default is 300." }
        starts_at: { $ref: "#/components/schemas/OptionalTime" }
        ends_at: { $ref: "#/components/schemas/OptionalTime" }
        items: { allOf: [{ $ref: "#/components/schemas/ItemTermsList" }] }
        limits: { allOf: [{ $ref: "#/components/schemas/LimitTermsList" }] }
        max_hold_seconds: { $ref: "#/components/schemas/MaxHoldSeconds" }
        early_starts_at: { $ref: "#/components/schemas/Time" }
        waiting_list: { $ref: "#/components/schemas/WaitingList" }
        draw_opens_at: { $ref: "#/components/schemas/DrawOpensAt" }
        draw_beacon: { $ref: "#/components/schemas/DrawBeacon" }
        line_hold_seconds: { $ref: "#/components/schemas/LineHoldSeconds" }
        currency: { $ref: "#/components/schemas/Currency" }
        price: { $ref: "#/components/schemas/Price" }
      example: { stock: 100, name: Sneakers, metadata: { sku: SN-42 } }
    TermsPatch:
      description: >-
        A term that is left out stays as it is. `metadata` and `limits` are replaced whole. The node also takes `null`,
        which clears a time, `limits`, `max_hold_seconds` or `line_hold_seconds`, and leaves any other term alone.
        The schema does not say so, since generated clients would then send `null` for fields that were never set:
        they use the `clear_` fields. `currency` may only repeat what the sale has.
        These are 422: moving a draw's `starts_at`, or the `ends_at` of a sale with a waiting list, to over a minute ago; clearing
        either time of a draw that has opened; and adding a draw to a sale whose waiting list has been open.
      type: object
      additionalProperties: false
      properties:
        name: { type: string, maxLength: 256, pattern: '^[^\x00]*$' }
        metadata: { allOf: [{ $ref: "#/components/schemas/WholeMetadata" }] }
        starts_at: { $ref: "#/components/schemas/Time" }
        ends_at: { $ref: "#/components/schemas/Time" }
        clear_starts_at: { type: boolean, description: "True removes the start, so the sale opens at once." }
        clear_ends_at: { type: boolean, description: True removes the end. }
        paused: { type: boolean }
        per_user_limit: { type: integer, minimum: 0, maximum: 1000000000, description: 0 is no limit. }
        hold_seconds: { type: integer, minimum: 1, maximum: 31536000 }
        max_hold_seconds: { $ref: "#/components/schemas/MaxHoldSeconds" }
        clear_max_hold_seconds: { type: boolean, description: "True goes back to the default." }
        early_starts_at: { $ref: "#/components/schemas/Time" }
        waiting_list: { $ref: "#/components/schemas/WaitingList" }
        draw_opens_at: { $ref: "#/components/schemas/DrawOpensAt" }
        draw_beacon: { $ref: "#/components/schemas/DrawBeacon" }
        line_hold_seconds: { $ref: "#/components/schemas/LineHoldSeconds" }
        clear_early_starts_at: { type: boolean, description: True removes early access. }
        clear_draw_opens_at: { type: boolean, description: "True keeps the draw from opening. Once it has opened, that is 422." }
        clear_line_hold_seconds: { type: boolean, description: "True goes back to `hold_seconds`." }
        items: { allOf: [{ $ref: "#/components/schemas/ItemPatches" }] }
        limits: { allOf: [{ $ref: "#/components/schemas/LimitTermsList" }] }
        currency: { $ref: "#/components/schemas/Currency" }
        price: { $ref: "#/components/schemas/Price" }
      example: { paused: false }
    Adjustment:
      description: "Either `delta`, with `item` in a sale of several, or `lines`."
      type: object
      additionalProperties: false
      properties:
        delta:
          description: Units to add, or to withdraw if negative. The total may not pass 1,000,000,000.
          oneOf:
            - { type: integer, minimum: 1, maximum: 1000000000 }
            - { type: integer, minimum: -1000000000, maximum: -1 }
        item: { $ref: "#/components/schemas/ItemId" }
        lines: { allOf: [{ $ref: "#/components/schemas/AdjustmentLineList" }] }
      example: { delta: 50 }
    AdjustmentLineList:
      description: The deltas for one item are summed.
      type: array
      minItems: 1
      maxItems: 10000
      items: { $ref: "#/components/schemas/AdjustmentLine" }
    AdjustmentLine:
      type: object
      additionalProperties: false
      required: [item, delta]
      properties:
        item: { $ref: "#/components/schemas/ItemId" }
        delta: { type: integer, minimum: -1000000000, maximum: 1000000000, description: "Units to add, or to withdraw if negative. It may not be 0." }
    ItemFile:
      type: object
      required: [layout, columns, items, bad_rows, notes]
      properties:
        layout: { type: string, description: "`plain`, `shopify` or `woocommerce`, as the header shows." }
        columns: { type: object, additionalProperties: { type: string }, description: The header that each column was read from. }
        items: { type: array, items: { $ref: "#/components/schemas/FileItem" } }
        bad_rows: { type: array, items: { $ref: "#/components/schemas/BadRow" } }
        notes: { type: array, items: { type: string }, description: Sentences on what was passed over or put together. }
    FileItem:
      type: object
      required: [row, id, stock, name, price, per_user_limit]
      properties:
        row: { type: integer, minimum: 1, description: As a spreadsheet numbers it. }
        id: { type: string }
        stock: { $ref: "#/components/schemas/Count" }
        name: { type: string }
        price: { type: integer, format: int64, minimum: 0, nullable: true, description: In the currency's smallest unit. }
        per_user_limit: { type: integer, minimum: 0, description: 0 is none. }
    BadRow:
      type: object
      required: [row, detail]
      properties:
        row: { type: integer, minimum: 1 }
        detail: { type: string, description: "Each cell that is at fault, and why." }
    Purchase:
      description: >-
        `quantity` is 1 if it is left out, and `item` may be left out in a sale of one item. A buyer's token gets 403 for
        `confirm`, `reference`, `payment_reference`, `metadata`, `early`, `weight` or another buyer's `user_id`.
      type: object
      additionalProperties: false
      properties:
        user_id: { $ref: "#/components/schemas/UserId" }
        quantity: { $ref: "#/components/schemas/Quantity" }
        confirm: { $ref: "#/components/schemas/Outright" }
        reference: { $ref: "#/components/schemas/Reference" }
        item: { $ref: "#/components/schemas/ItemId" }
        lines: { allOf: [{ $ref: "#/components/schemas/Cart" }] }
        metadata: { $ref: "#/components/schemas/Metadata" }
        early: { $ref: "#/components/schemas/Early" }
        wait: { $ref: "#/components/schemas/Wait" }
        weight: { $ref: "#/components/schemas/Weight" }
        recovery: { $ref: "#/components/schemas/Recovery" }
        payment_reference: { $ref: "#/components/schemas/PaymentReference" }
      example: { user_id: u-1042 }
    BatchPurchase:
      type: object
      additionalProperties: false
      required: [user_id]
      properties:
        user_id: { $ref: "#/components/schemas/UserId" }
        quantity: { $ref: "#/components/schemas/Quantity" }
        confirm: { $ref: "#/components/schemas/Outright" }
        reference: { $ref: "#/components/schemas/Reference" }
        item: { $ref: "#/components/schemas/ItemId" }
        lines: { allOf: [{ $ref: "#/components/schemas/Cart" }] }
        metadata: { $ref: "#/components/schemas/Metadata" }
        early: { $ref: "#/components/schemas/Early" }
        wait: { $ref: "#/components/schemas/Wait" }
        weight: { $ref: "#/components/schemas/Weight" }
        recovery: { $ref: "#/components/schemas/Recovery" }
        payment_reference: { $ref: "#/components/schemas/PaymentReference" }
        idempotency_key: { type: string, nullable: true, minLength: 1, maxLength: 255, pattern: '^[^\x00-\x1f\x7f-\x9f]+$' }
    Batch:
      type: object
      additionalProperties: false
      required: [purchases]
      properties:
        purchases: { type: array, maxItems: 1000, items: { $ref: "#/components/schemas/BatchPurchase" } }
      example: { purchases: [{ user_id: u-1043, idempotency_key: cart-7 }, { user_id: 1044, confirm: true }] }
    Confirmation:
      description: >-
        `reference` names the charge. `lines`, `item`, `quantity` and `subtotal` are conditions: a hold that differs is 409
        `payment_mismatch`.
      type: object
      nullable: true
      additionalProperties: false
      properties:
        reference: { $ref: "#/components/schemas/Reference" }
        retake:
          description: >-
            True takes an expired hold's units again, if they are free and the limits allow, even in a paused or ended
            sale. Otherwise the answer is `hold_expired`, and final.
          type: boolean
        item: { $ref: "#/components/schemas/ItemId" }
        quantity: { $ref: "#/components/schemas/Quantity" }
        lines: { allOf: [{ $ref: "#/components/schemas/Cart" }] }
        subtotal: { $ref: "#/components/schemas/Amount" }
    HoldChange:
      description: >-
        What the hold is to become: `lines`, or else `item` and `quantity`. For a hold of one item, either of those two may be
        left out, and then stays as it is.
      type: object
      additionalProperties: false
      minProperties: 1
      properties:
        quantity: { type: integer, minimum: 1, maximum: 1000000 }
        item: { $ref: "#/components/schemas/ItemId" }
        lines: { allOf: [{ $ref: "#/components/schemas/Cart" }] }
      example: { quantity: 2 }
    Refund:
      description: "The units to refund: `lines`, or `quantity` for an order of one item, or neither for all."
      type: object
      nullable: true
      additionalProperties: false
      properties:
        quantity: { $ref: "#/components/schemas/Quantity" }
        lines: { allOf: [{ $ref: "#/components/schemas/Cart" }] }
        restock: { type: boolean, description: "False frees the buyer's limit, but the units stay sold. Left out, it is true." }
        if_status: { $ref: "#/components/schemas/IfStatus" }
        if_quantity: { $ref: "#/components/schemas/IfQuantity" }
    Cancellation:
      type: object
      nullable: true
      additionalProperties: false
      properties:
        if_status: { $ref: "#/components/schemas/IfStatus" }
        if_quantity: { $ref: "#/components/schemas/IfQuantity" }
    IfStatus: { type: string, description: "The step acts only on a reservation with this `status`. Otherwise it is 409 `wrong_status`. Send the status that you showed the person, so that leaving the waiting list cannot cancel a hold that has just been won." }
    IfQuantity: { type: integer, minimum: 1, maximum: 1000000, description: "As `if_status`, for the reservation's `quantity`." }
    Payment:
      description: >-
        Other fields are ignored, so that a payment service's own message can be passed on. `lines`, or `item` and
        `quantity`, say what was paid for or refunded. A sale without prices also takes amounts that are not whole.
      type: object
      required: [reservation_id, outcome]
      properties:
        reservation_id: { $ref: "#/components/schemas/ReservationId" }
        outcome:
          description: "Send `failed` only when no further attempt will be made. The refund of a whole charge restocks its order: with `restock` false it is 422."
          type: string
          enum: [paid, failed, refunded]
        reference:
          description: "It names the charge, so give every charge its own. Without it, the notice is about the reservation's only charge."
          type: string
          nullable: true
          maxLength: 128
          pattern: '^[^\x00-\x1f\x7f-\x9f]*$'
        retake: { type: boolean, description: "True lets `paid` take a hold's units again, if it has expired or `failed` has cancelled it." }
        amount:
          { type: integer, format: int64, minimum: 0, maximum: 9007199254740991, description: "What was charged. `paid` needs it in a sale with prices." }
        subtotal:
          { type: integer, format: int64, minimum: 0, maximum: 9007199254740991, description: "What the goods cost. Left out, `amount`." }
        amount_refunded:
          { type: integer, format: int64, minimum: 0, maximum: 9007199254740991, description: "All refunds of this charge so far. `refunded` needs it in a sale with prices." }
        currency: { type: string, description: "If it is given, it is compared with the sale's, in either case." }
        item: { $ref: "#/components/schemas/ItemId" }
        quantity: { $ref: "#/components/schemas/Quantity" }
        lines: { allOf: [{ $ref: "#/components/schemas/Cart" }] }
    Extension:
      description: "The new end may be at most `max_hold_seconds` after the hold began: at `created_at`, or when the entry was served."
      type: object
      additionalProperties: false
      required: [expires_at]
      properties:
        expires_at: { $ref: "#/components/schemas/Time" }

    OptionalCurrency: { type: string, nullable: true, description: An ISO 4217 code in capitals. Null in a sale without prices. }
    CurrencyDecimals: { type: integer, minimum: 0, nullable: true, description: "Of the smallest unit: 2 for USD, and 0 for JPY." }
    OptionalAmount: { type: integer, format: int64, minimum: 0, nullable: true, description: "In the currency's smallest unit." }
    Sum: { type: integer, format: int64, description: "In the currency's smallest unit. It is exact at any size, even beyond int64, so above 2^53 read it with a parser that keeps every digit." }
    Sale:
      type: object
      required: [id, name, metadata, stock, segments, per_user_limit, hold_seconds, starts_at, ends_at, paused, created_at]
      properties:
        id: { $ref: "#/components/schemas/SaleId" }
        name: { type: string }
        metadata: { type: object, additionalProperties: { type: string } }
        stock: { type: integer, minimum: 0, description: The opening amount. Adjustments do not change it. }
        segments: { type: integer, minimum: 1 }
        per_user_limit: { $ref: "#/components/schemas/Count" }
        hold_seconds: { type: integer, minimum: 1 }
        starts_at: { $ref: "#/components/schemas/OptionalTime" }
        ends_at: { $ref: "#/components/schemas/OptionalTime" }
        max_hold_seconds: { type: integer, minimum: 1 }
        early_starts_at: { $ref: "#/components/schemas/OptionalTime" }
        waiting_list: { type: boolean }
        draw_opens_at: { $ref: "#/components/schemas/OptionalTime" }
        draw_beacon: { type: boolean }
        line_hold_seconds: { type: integer, minimum: 1 }
        items: { type: array, description: Only in a sale with items., items: { $ref: "#/components/schemas/Item" } }
        limits: { type: array, items: { $ref: "#/components/schemas/Limit" } }
        paused: { type: boolean }
        created_at: { $ref: "#/components/schemas/Time" }
        currency: { $ref: "#/components/schemas/OptionalCurrency" }
        price: { $ref: "#/components/schemas/OptionalAmount" }
    Item:
      type: object
      required: [id, stock, name, metadata]
      properties:
        id: { type: string }
        stock: { type: integer, minimum: 0, description: The opening amount. }
        name: { type: string }
        metadata: { type: object, additionalProperties: { type: string } }
        price: { type: integer, format: int64, minimum: 0, nullable: true, description: "Null if the sale's price applies, or it has none." }
        per_user_limit: { $ref: "#/components/schemas/ItemLimit" }
        starts_at: { $ref: "#/components/schemas/OptionalTime" }
        ends_at: { $ref: "#/components/schemas/OptionalTime" }
    Limit:
      type: object
      required: [items, per_user]
      properties:
        items: { type: array, items: { type: string } }
        per_user: { type: integer, minimum: 1 }
    SalePage:
      type: object
      required: [sales, next_cursor]
      properties:
        sales: { type: array, items: { $ref: "#/components/schemas/Sale" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }
    Total:
      type: object
      required: [sale_id, total]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
        total: { $ref: "#/components/schemas/Count" }
    Stock:
      type: object
      required: [sale_id, state, total, remaining, held, sold, starts_at, ends_at]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
        state:
          description: >-
            The first in this list that applies. `draw` means that a draw takes entries. `sold_out` means that `remaining` is 0, and
            reverts when a hold ends or stock is added. During early access the state is `scheduled` or `draw`.
          type: string
          enum: [ended, paused, draw, scheduled, sold_out, open]
        total: { $ref: "#/components/schemas/Count" }
        remaining: { $ref: "#/components/schemas/Count" }
        held: { $ref: "#/components/schemas/Count" }
        sold: { $ref: "#/components/schemas/Count" }
        waiting: { $ref: "#/components/schemas/Waiting" }
        starts_at: { $ref: "#/components/schemas/OptionalTime" }
        ends_at: { $ref: "#/components/schemas/OptionalTime" }
        name: { type: string }
        per_user_limit: { type: integer, format: int64, minimum: 0, description: 0 is no limit. }
        limits: { type: array, items: { $ref: "#/components/schemas/Limit" } }
        early_starts_at: { $ref: "#/components/schemas/OptionalTime" }
        waiting_list: { type: boolean }
        draw_opens_at: { $ref: "#/components/schemas/OptionalTime" }
        items: { type: array, description: "Only in a sale with items, in its order.", items: { $ref: "#/components/schemas/ItemStock" } }
        currency: { $ref: "#/components/schemas/OptionalCurrency" }
        currency_decimals: { $ref: "#/components/schemas/CurrencyDecimals" }
        price: { $ref: "#/components/schemas/OptionalAmount" }
    ItemStock:
      type: object
      required: [id, name, total, remaining, held, sold]
      properties:
        id: { type: string }
        name: { type: string }
        total: { $ref: "#/components/schemas/Count" }
        remaining: { $ref: "#/components/schemas/Count" }
        held: { $ref: "#/components/schemas/Count" }
        sold: { $ref: "#/components/schemas/Count" }
        waiting: { $ref: "#/components/schemas/Waiting" }
        price: { type: integer, format: int64, minimum: 0, nullable: true, description: "The item's own, or else the sale's." }
        state:
          description: "As the sale's, but with the item's own window and stock as well."
          type: string
          enum: [ended, paused, draw, scheduled, sold_out, open]
        per_user_limit: { $ref: "#/components/schemas/ItemLimit" }
        starts_at: { $ref: "#/components/schemas/OptionalTime" }
        ends_at: { $ref: "#/components/schemas/OptionalTime" }
    Waiting: { type: integer, format: int64, minimum: 0, description: "The entries that wait, whatever their quantities." }
    Draw:
      type: object
      required: [seed, drawn_at, entries, commitment, beacon_round, beacon_signature]
      properties:
        seed:
          description: >-
            32 bytes in hex, and null until it is drawn. Entries rank by the SHA-256 of those bytes followed by the
            `user_id` in UTF-8, lowest first.
          type: string
          nullable: true
          pattern: "^[0-9a-f]{64}$"
        drawn_at: { $ref: "#/components/schemas/OptionalTime" }
        entries: { type: integer, format: int64, minimum: 0, description: "Those that wait for the draw or, once it is drawn, that did." }
        commitment:
          description: >-
            The SHA-256 of the seed's bytes, in hex. It is there from the moment that the sale has a draw, and never
            changes. Null with `draw_beacon`.
          type: string
          nullable: true
          pattern: "^[0-9a-f]{64}$"
        beacon_round:
          description: With `draw_beacon`, the first round of drand's quicknet that is due at least 10 s after `starts_at`.
          type: integer
          format: int64
          minimum: 1
          nullable: true
        beacon_signature:
          description: That round's signature in hex, once the sale is drawn. The seed is the SHA-256 of its bytes followed by the sale's id.
          type: string
          nullable: true
          pattern: "^[0-9a-f]{96}$"
    BeaconSignature:
      description: A relay's whole answer will do, since its `round` and `randomness` are ignored.
      type: object
      required: [signature]
      properties:
        signature: { type: string, pattern: "^[0-9a-fA-F]{96}$" }
    Segments:
      title: SegmentList
      type: object
      required: [sale_id, pool, segments]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
        pool: { type: integer, minimum: 0, description: "Free units in no segment, those on the move included." }
        segments:
          type: array
          items:
            type: object
            required: [segment, free, held, sold]
            properties:
              segment: { $ref: "#/components/schemas/Count" }
              free: { $ref: "#/components/schemas/Count" }
              held: { $ref: "#/components/schemas/Count" }
              sold: { $ref: "#/components/schemas/Count" }
    Activity:
      type: object
      required: [sale_id, reserved, refused]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
        reserved: { $ref: "#/components/schemas/Count" }
        entered: { type: integer, format: int64, minimum: 0, description: "Purchases that joined the waiting list. They are not in `reserved`." }
        refused: { type: object, description: By code., additionalProperties: { $ref: "#/components/schemas/Count" } }
    Refusals: { type: object, description: By code. A code that nobody got is absent., additionalProperties: { $ref: "#/components/schemas/Count" } }
    Demand:
      type: object
      required: [sale_id, refusals, items, step_seconds, series]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
        refusals: { $ref: "#/components/schemas/Refusals" }
        items: { type: array, description: "One for each of the sale's items, in its order.", items: { $ref: "#/components/schemas/ItemDemand" } }
        step_seconds: { type: integer, minimum: 1, description: "5, doubled as often as keeps the series within 720 steps." }
        series: { type: array, description: "Oldest first, without the steps that had no refusal.", items: { $ref: "#/components/schemas/DemandStep" } }
    ItemDemand:
      description: >-
        A cart that is sold out counts for the item that was short, and any other refused cart for each of its items. In a sale
        of several items, `rate_limited` counts for none, because the body is never read.
      type: object
      required: [id, refusals]
      properties:
        id: { type: string }
        refusals: { $ref: "#/components/schemas/Refusals" }
    DemandStep:
      type: object
      required: [at, refusals]
      properties:
        at: { $ref: "#/components/schemas/Time" }
        refusals: { $ref: "#/components/schemas/Refusals" }
    Purging:
      type: object
      required: [sale_id]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
    Caller:
      type: object
      required: [roles, user_id]
      properties:
        roles: { type: array, items: { type: string, enum: [buyer, shop, analyst, admin] } }
        name: { type: string, nullable: true, description: "What an event's `by` calls the caller. Null for the admin of a node without keys." }
        user_id: { type: string, nullable: true, description: "A token's `sub`. Null for a key." }
    Reservation:
      type: object
      required: [id, sale_id, user_id, quantity, status, reference, created_at, expires_at]
      properties:
        id: { $ref: "#/components/schemas/ReservationId" }
        sale_id: { $ref: "#/components/schemas/SaleId" }
        user_id: { type: string }
        quantity: { type: integer, minimum: 1 }
        status: { type: string, enum: [held, confirmed, cancelled, expired, refunded, waiting, unserved] }
        reference: { type: string, nullable: true }
        created_at: { $ref: "#/components/schemas/Time" }
        expires_at: { type: string, format: date-time, nullable: true, description: "Null if it was bought outright, or is an entry that was not served." }
        ahead:
          description: >-
            Only while it waits: the entries before it for its item. It may trail by a second. It is null before the draw,
            while it is not yet known, in the first answer to the purchase, in problems, and in the order table unless it is asked for.
          type: integer
          format: int64
          minimum: 0
          nullable: true
        weight: { type: integer, minimum: 1, maximum: 16, description: "Only if it entered a draw with a weight above 1." }
        refunded_quantity: { type: integer, minimum: 0, description: "All that was refunded. After a part, `quantity` is what the buyer keeps." }
        lines: { type: array, description: "Only in a sale with items, in its order. `quantity` is their sum.", items: { $ref: "#/components/schemas/Line" } }
        metadata: { type: object, description: "Absent if there is none, and for buyers.", additionalProperties: { type: string } }
        currency: { $ref: "#/components/schemas/OptionalCurrency" }
        subtotal: { type: integer, format: int64, minimum: 0, nullable: true, description: "What `quantity` costs, at the reservation's own prices." }
        unit_price: { type: integer, format: int64, minimum: 0, description: "Only in a sale with prices and without items." }
        payment_reference: { type: string, nullable: true, description: "The reference of the charge that pays for the order, or null. `amount`, `amount_refunded` and `paid_at` describe the same charge." }
        amount: { $ref: "#/components/schemas/OptionalAmount" }
        amount_refunded: { $ref: "#/components/schemas/OptionalAmount" }
        paid_at: { $ref: "#/components/schemas/OptionalTime" }
    Line:
      type: object
      required: [item, quantity]
      properties:
        item: { type: string }
        quantity: { type: integer, minimum: 1 }
        unit_price: { type: integer, format: int64, minimum: 0, description: Only in a sale with prices. }
    Results:
      title: ResultList
      type: object
      required: [results]
      properties:
        results:
          type: array
          items:
            oneOf:
              - type: object
                required: [status, reservation, replayed]
                properties:
                  status: { type: integer, enum: [201] }
                  reservation: { $ref: "#/components/schemas/Reservation" }
                  replayed: { type: boolean }
              - type: object
                required: [status, code, detail]
                properties:
                  status: { type: integer, minimum: 400, maximum: 599 }
                  code: { $ref: "#/components/schemas/Code" }
                  detail: { type: string }
                  remaining: { $ref: "#/components/schemas/Count" }
                  item: { type: string }
    ReservationPage:
      type: object
      required: [reservations, next_cursor]
      properties:
        reservations: { type: array, items: { $ref: "#/components/schemas/Reservation" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }
    OrderPage:
      type: object
      required: [orders, next_cursor]
      properties:
        orders: { type: array, items: { $ref: "#/components/schemas/Reservation" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }
    Charge:
      description: >-
        One payment for one reservation. An amount is null if no notice has given it as a whole number. A charge that was paid
        in another currency than the sale's has that currency, or `XXX` if it is no ISO 4217 code. `created_at` and `updated_at`
        are when its first and latest notices were logged.
      type: object
      required:
        [sale_id, reservation_id, user_id, reference, status, currency, currency_decimals, amount, amount_refunded, code,
         paid_at, created_at, updated_at]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
        reservation_id: { $ref: "#/components/schemas/ReservationId" }
        user_id: { type: string }
        reference: { type: string, nullable: true }
        status: { type: string, enum: [accepted, refunded, to_return, returned] }
        currency: { $ref: "#/components/schemas/OptionalCurrency" }
        currency_decimals: { $ref: "#/components/schemas/CurrencyDecimals" }
        amount: { $ref: "#/components/schemas/OptionalAmount" }
        amount_refunded: { $ref: "#/components/schemas/OptionalAmount" }
        code: { type: string, nullable: true, description: "The code that the charge was refused with, if it was." }
        paid_at: { type: string, format: date-time, nullable: true, description: Null while only a refund has been reported. }
        created_at: { $ref: "#/components/schemas/Time" }
        updated_at: { $ref: "#/components/schemas/Time" }
    PaymentPage:
      type: object
      required: [payments, next_cursor]
      properties:
        payments: { type: array, items: { $ref: "#/components/schemas/Charge" } }
        next_cursor: { $ref: "#/components/schemas/NextCursor" }
    Revenue:
      description: >-
        `revenue` is the accepted charges less their refunds, so it includes shipping and tax. `goods` is the price of
        the units that buyers have bought and kept.
      type: object
      required: [sale_id, currency, currency_decimals, revenue, goods, charges_to_return]
      properties:
        sale_id: { $ref: "#/components/schemas/SaleId" }
        currency: { $ref: "#/components/schemas/OptionalCurrency" }
        currency_decimals: { $ref: "#/components/schemas/CurrencyDecimals" }
        revenue: { $ref: "#/components/schemas/Sum" }
        goods: { $ref: "#/components/schemas/Sum" }
        charges_to_return: { $ref: "#/components/schemas/Count" }
    Event:
      description: One event of the feed.
      type: object
      required: [id, position, stream, revision, type, time, sale_id, data]
      properties:
        id: { type: string, format: uuid }
        position: { type: string }
        stream: { type: string }
        revision: { $ref: "#/components/schemas/Count" }
        type:
          description: >-
            The manual's page on events lists the types, each with its `data`. `ChargeRecorded` is news of a charge that
            moves no units. `StreamFenced` is the engine's own, and changes nothing.
          type: string
          example: StockReserved
        time: { $ref: "#/components/schemas/Time" }
        sale_id: { type: string }
        data:
          description: >-
            In a sale with prices, a reservation's events have `currency` and `subtotal`, and its `lines` have `unit_price`.
            An event that records a payment or its refund has the whole `charge`. An event that a command caused has `by`:
            the name of the key, or `buyer`, or `kafka`. Purchases have none.
          type: object
          additionalProperties: true
    Audit:
      type: object
      required: [ok, findings, sale_id, total, remaining, held, sold, reservations, events, uncompared]
      properties:
        ok: { type: boolean }
        findings:
          type: array
          items:
            type: object
            required: [check, subject, detail]
            properties:
              check: { type: string, description: The rule that was broken. }
              subject: { type: string, description: The row or the event. }
              detail: { type: string }
        sale_id: { $ref: "#/components/schemas/SaleId" }
        total: { type: integer }
        remaining: { type: integer }
        held: { type: integer }
        sold: { type: integer }
        reservations: { $ref: "#/components/schemas/Count" }
        events: { $ref: "#/components/schemas/Count" }
        uncompared: { type: integer, minimum: 0, description: "How many of the latest events some view had yet to take, and so was not compared with." }
        currency: { $ref: "#/components/schemas/OptionalCurrency" }
        revenue: { $ref: "#/components/schemas/Sum" }
        goods: { $ref: "#/components/schemas/Sum" }
        charges_to_return: { $ref: "#/components/schemas/Count" }
    Projections:
      title: ProjectionList
      type: object
      required: [projections]
      properties:
        projections:
          type: array
          items:
            type: object
            required: [name, state, position, lag_seconds, error, rebuild]
            properties:
              name: { type: string }
              state: { type: string, enum: [live, catching_up, rebuilding, failing] }
              position: { type: string, description: Of the last event that it holds. }
              lag_seconds: { type: number, minimum: 0 }
              error: { type: string, nullable: true, description: "Why it is failing, or why its last rebuild failed." }
              rebuild:
                type: object
                nullable: true
                required: [fraction, events, started_at]
                properties:
                  fraction: { type: number, minimum: 0, maximum: 1 }
                  events: { $ref: "#/components/schemas/Count" }
                  started_at: { $ref: "#/components/schemas/OptionalTime" }
    WebhookList:
      type: object
      required: [webhooks]
      properties:
        webhooks: { type: array, items: { $ref: "#/components/schemas/Webhook" } }
    Webhook:
      type: object
      required: [name, url, state, lag_seconds, failures, error, refused_event, skipped, gone]
      properties:
        name: { type: string, description: "The same on every node, and the label of its metrics." }
        url: { type: string, description: "The scheme, host and port only." }
        state:
          type: string
          enum: [live, standby, retrying, failing, absent]
          description: >-
            `live`: this node delivers. `standby`: another does. `retrying`: the receiver did not accept the last attempt,
            whichever node made it. `failing`: this node cannot read the log or save the progress. `absent`: the log knows
            the URL, and this node was not given it.
        lag_seconds: { type: number, minimum: 0, description: The age of the oldest event that has not been accepted. }
        failures: { type: integer, format: int64, minimum: 0, description: Attempts that have failed since one was accepted. }
        error: { type: string, nullable: true, description: Why it is retrying or failing. }
        refused_event:
          allOf: [{ $ref: "#/components/schemas/RefusedEvent" }]
          nullable: true
          description: The event that holds up all later ones, once the receiver has refused it alone.
        skipped: { type: integer, format: int64, minimum: 0, description: Events that an operator has passed over. }
        gone: { type: boolean, description: "The receiver's last answer was 410, so the URL can be forgotten while nodes have it." }
    RefusedEvent:
      type: object
      required: [id, type, sale_id, bytes]
      properties:
        id: { type: string }
        type: { type: string }
        sale_id: { type: string, description: Empty for an event of the whole log. }
        bytes: { type: integer, format: int64, minimum: 0, description: The size of the body that was refused. }
    Skip:
      type: object
      additionalProperties: false
      properties:
        event_id: { type: string, description: "Pass over this event and no other, which makes the request safe to repeat." }
    Skipped:
      type: object
      required: [name, event]
      properties:
        name: { type: string }
        event: { $ref: "#/components/schemas/RefusedEvent" }
    LogFormat:
      type: object
      required: [format, newest_format, recovering, recovery_steps]
      properties:
        format: { type: integer }
        newest_format: { type: integer, description: The highest that this node knows. }
        recovering: { type: boolean, description: "The log is a backup. Purchases are 409 `paused`, no hold expires, no draw is made, no waiting list is served and nothing is purged." }
        recovery_steps: { type: array, items: { type: string }, description: "What an operator must do, in order and in words. Empty unless `recovering`." }
    Rebuilding:
      type: object
      required: [name, state]
      properties:
        name: { type: string }
        state: { type: string, enum: [rebuilding] }
    Checks:
      type: array
      items:
        type: object
        required: [name, vital, ok, error]
        properties:
          name: { type: string }
          vital: { type: boolean }
          ok: { type: boolean }
          error: { type: string, nullable: true, description: Shown to analysts and admins only. }
    Readiness:
      type: object
      required: [ready, checks]
      properties:
        ready: { type: boolean }
        checks: { $ref: "#/components/schemas/Checks" }
    Code:
      type: string
      enum:
        [malformed_request, too_large, invalid_request, idempotency_key_reused, unauthenticated, forbidden, not_found,
         sold_out, limit_reached, not_started, ended, paused, hold_expired, wrong_status, reference_mismatch,
         sale_exists, insufficient_stock, cursor_invalid, exceeds_order, already_drawn, line_full,
         rate_limited, busy, outcome_unknown, method_not_allowed,
         request_timeout, internal_error, log_damaged, sale_in_use, gone, payment_mismatch, too_many_holds]
    Problem:
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: { type: string }
        title: { type: string }
        status: { type: integer, minimum: 400, maximum: 599 }
        code: { $ref: "#/components/schemas/Code" }
        detail: { type: string, description: "The cause, for people. Its wording may change." }
        remaining: { type: integer, minimum: 0, description: "With `sold_out`: the units that were free." }
        item: { type: string, description: "With `sold_out` in a sale with items: the one that `remaining` counts. With `not_started`, `ended` and `limit_reached`: the one whose own terms are the cause, if any." }
        reservation: { $ref: "#/components/schemas/Reservation" }
        ready: { type: boolean }
        checks: { $ref: "#/components/schemas/Checks" }
