description: Refunds an order that has been delivered.
parameters: {type: object, properties: {number: {type: string}}, required: [number]}
