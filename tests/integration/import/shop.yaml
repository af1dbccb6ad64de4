openapi: 3.0.3
info: { title: Shop, version: "1" }
servers: [{ url: "https://{host}/api/{version}", variables: { host: { default: shop.invalid }, version: { default: v2 } } }]
paths:
  /me:
    get:
      tags: [people]
      responses:
        200:
          content: { application/json: { schema: { properties: { id: { type: integer }, login: { type: string } } } } }
  /stores/{store}/orders:
    parameters: [{ name: store, in: path, required: true, schema: { type: string } }]
    get:
      tags: [orders]
      summary: List a store's orders
      parameters:
        - { name: status, in: query, schema: { $ref: "#/components/schemas/Status" } }
        - { name: q, in: query, schema: { type: string } }
        - { name: user_id, in: query, schema: { type: integer } }
        - { name: sudo, in: query, schema: { type: string } }
        - { name: page, in: query, schema: { type: integer } }
        - { name: per_page, in: query, schema: { type: integer, maximum: 50 } }
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  count: { type: integer }
                  results: { type: array, items: { $ref: "#/components/schemas/Order" } }
    post:
      tags: [orders]
      operationId: createOrder
      requestBody: &order
        content: { application/json: { schema: { $ref: "#/components/schemas/Order" } } }
      responses: { 201: *order }
  /stores/{store}/orders/{id}:
    parameters:
      - { name: store, in: path, required: true, schema: { type: string } }
      - { name: id, in: path, required: true, schema: { type: integer } }
    get: { tags: [orders], responses: { 200: *order } }
    patch: { tags: [orders], operationId: editOrder, requestBody: *order, responses: { 200: *order } }
    delete: { tags: [orders], responses: { 204: { description: Gone } } }
    head: { tags: [orders], responses: { 200: { description: There } } }
  /logo:
    get: { responses: { 200: { content: { image/png: {} } } } }
    put: { requestBody: { content: { multipart/form-data: {} } }, responses: { 204: { description: Set } } }
components:
  securitySchemes:
    header: { type: apiKey, in: header, name: X-Shop-Key }
    query: { type: apiKey, in: query, name: key }
  schemas:
    Status: { type: string, enum: [open, shipped] }
    Customer:
      properties:
        name: { type: string }
        orders: { type: array, items: { $ref: "#/components/schemas/Order" } }
    Order:
      allOf:
        - properties: { id: { type: integer, readOnly: true }, reference: { type: string } }
        - properties:
            status: { $ref: "#/components/schemas/Status" }
            total: { type: number, minimum: 0 }
            note: { type: string, nullable: true }
            user_id: { type: integer }
            trackingToken: { type: string }
            customer: { $ref: "#/components/schemas/Customer" }
            parts: { type: array, items: { $ref: "#/components/schemas/Order" } }
