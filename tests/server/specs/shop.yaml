openapi: 3.0.3
info: { title: Shop, version: "1" }
servers:
  - url: /{version}
    variables: { version: { default: v1 } }
paths:
  /items:
    get:
      operationId: list_items
      parameters:
        - &text { name: q, in: query, schema: { type: string } }
        - { name: seed, in: query, schema: { type: integer, minimum: -9223372036854776000 } }
        - { name: tag, in: query, schema: { type: array, items: { type: string } } }
        - { name: filter, in: query, style: deepObject, schema: { type: object } }
        - { <<: *text, name: X-Lang, in: header }
        - { <<: *text, name: X-Key, in: header }
        - { <<: *text, name: Authorization, in: header }
        - { <<: *text, name: theme, in: cookie }
      responses:
        200: { description: The items }
    post:
      operationId: add_item
      requestBody:
        content:
          application/xml: { schema: { $ref: "#/components/schemas/Item" } }
          application/json: { schema: { $ref: "#/components/schemas/Item" } }
  /items/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    get: { operationId: get_item }
    head: {}
    put:
      operationId: replace_item
      requestBody:
        content:
          application/json: { schema: { properties: { id: { type: string } } } }
    delete: { summary: Remove an item }
  /users:
    post:
      operationId: sign_up
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { properties: { email: { type: string }, meta: { type: object } } }
            encoding: { meta: { style: deepObject, explode: true } }
  /scans:
    post:
      operationId: attach
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties:
                scans: { type: array, items: { type: string, format: binary } }
                label: { type: string }
  /items/{id}/photo:
    put:
      operationId: set_photo
      requestBody:
        content: { image/*: {} }
  /unusable:
    post:
      operationId: import_xml
      requestBody:
        content:
          application/xml: { schema: { type: object } }
    put:
      operationId: from_elsewhere
      requestBody:
        content:
          application/json: { schema: { $ref: "other.yaml#/Item" } }
    get:
      operationId: by_cookie
      parameters:
        - { <<: *text, name: session, in: cookie, required: true }
    delete:
      operationId: malformed
      parameters:
        - { name: q, in: body }
components:
  parameters:
    Id: { name: id, in: path, required: true, schema: { type: string } }
  schemas:
    Named:
      type: object
      required: [id, name]
      properties:
        id: { type: string, readOnly: true }
        name: { type: string, title: Name }
        parts: { type: array, items: { $ref: "#/components/schemas/Item" } }
    Item:
      allOf:
        - $ref: "#/components/schemas/Named"
        - required: [cents]
          properties:
            cents: { type: integer, minimum: 0, exclusiveMinimum: false }
            note: { type: string, enum: [no, new], nullable: true }
