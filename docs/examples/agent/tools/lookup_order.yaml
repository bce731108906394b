description: Finds an order's status by its number.
parameters: {type: object, properties: {number: {type: string}}, required: [number]}
